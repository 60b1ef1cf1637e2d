"""Run the miniature detector with every source of randomness on."""

import gc
import multiprocessing
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mmevit.checkpoints.files import load_from_local
from mmevit.cli import main
from tests.helpers import ROOT, assert_same_tensors, mini_config, remember_formatted_configs

RANDOM = """
custom_imports = dict(imports=['mmevit', 'tests.engine.faults'])
model['backbone']['drop_path_rate'] = 0.3
_base_.train_pipeline.insert(2, dict(type='PhotoMetricDistortion'))
train_cfg = dict(max_epochs=2)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=7),
    dict(type='MultiStepLR', milestones=[1]),
]
tensorboard = False
"""
WORKERS = 'train_dataloader.update(num_workers=2, persistent_workers=True)\n'


def config(shapes, extra='', detector='retinanet', work_dir='run'):
    """The arguments of `train` for 2 epochs of 5 iterations."""
    path = mini_config('.', detector, RANDOM + extra + '\n')
    return [str(path), '--data-root', str(shapes), '--work-dir', work_dir]


def fault(kind, **options):
    return f'custom_hooks = [dict(type={kind!r}, **{options})]\n'


def checkpoints(folder='run'):
    return sorted(path.name for path in Path(folder).glob('*.pth*'))


def stopped(cli, *arguments):
    with pytest.raises(SystemExit) as exit_:
        cli('train', *arguments)
    return exit_.value.code


def assert_same_run(first, second):
    first, second = load_from_local(first), load_from_local(second)
    assert first['meta']['iter'] == second['meta']['iter']
    assert_same_tensors(first['state_dict'], second['state_dict'])


def start(arguments, log='log.txt', **variables):
    """Start a command as a process with its own group, forked from one that has the imports."""
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(['mmevit.cli', 'mmdet.models', 'torch._dynamo'])
    details = (os.getcwd(), list(map(str, arguments)), log, {**os.environ, **variables})
    process = context.Process(target=_run, args=details)
    process.start()
    return process


def run_ranks(ranks, arguments, status=0):
    """Run a command as torchrun would, but forked. Returns the output of rank 0."""
    job = dict(WORLD_SIZE=str(ranks), MASTER_ADDR='127.0.0.1', MASTER_PORT=str(free_port()))
    job |= dict(GLOO_SOCKET_IFNAME='lo')
    command = [*arguments, '--launcher', 'pytorch']
    processes = [
        start(command, f'rank{rank}.txt', RANK=str(rank), LOCAL_RANK=str(rank), **job)
        for rank in range(ranks)
    ]
    try:
        logs = [finish(each, status, f'rank{rank}.txt') for rank, each in enumerate(processes)]
    finally:
        for process in processes:
            process.kill()
    return logs[0]


def _run(folder, arguments, log, variables):
    gc.freeze()
    os.environ.update(variables)
    remember_formatted_configs()
    os.setsid()
    os.chdir(folder)
    multiprocessing.set_start_method('fork', force=True)
    with open(log, 'w') as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.exit(main(arguments))


def finish(process, status=0, log='log.txt'):
    process.join(300)
    if process.exitcode is None:
        process.kill()
    assert process.exitcode == status, Path(log).read_text()[-3000:]
    return Path(log).read_text()


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return probe.getsockname()[1]


def launch(script, *arguments, nodes=1):
    """Start one of the shell launchers on each node, all on loopback."""
    env = dict(os.environ, PYTHON=sys.executable, PYTHONPATH=str(ROOT), GLOO_SOCKET_IFNAME='lo')
    env |= dict(NNODES=str(nodes), PORT=str(free_port()), OMP_NUM_THREADS='1')
    processes = []
    for node in range(nodes):
        with open(f'node{node}.txt', 'w') as log:
            command = [ROOT / 'tools' / script, *map(str, arguments)]
            options = dict(env=env | dict(NODE_RANK=str(node)), stdout=log, stderr=log)
            processes.append(subprocess.Popen(command, **options))
    return processes


def wait(processes, ok=True):
    try:
        codes = [process.wait(300) for process in processes]
    finally:
        for process in processes:
            process.terminate()
    log = Path('node0.txt').read_text()
    assert [code == 0 for code in codes] == [ok] * len(codes), log[-4000:]
    return log
