"""Run the miniature detector with every source of randomness on."""

import gc
import multiprocessing
import os
import sys
from pathlib import Path

from mmevit.cli import main
from mmevit.compat.checkpoints import load_from_local
from tests.helpers import assert_same_tensors, mini_config, remember_formatted_configs

RANDOM = """
custom_imports = dict(imports=['mmevit', 'tests.engine.faults'])
model['backbone']['drop_path_rate'] = 0.3
_base_.train_pipeline.insert(2, dict(type='PhotoMetricDistortion'))
train_dataloader.update(num_workers=2, persistent_workers=True)
train_cfg = dict(max_epochs=2)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, by_epoch=False, end=7),
    dict(type='MultiStepLR', milestones=[1]),
]
tensorboard = False
"""


def config(shapes, extra='', detector='retinanet', work_dir='run'):
    """The arguments of `train` for 2 epochs of 5 iterations."""
    path = mini_config('.', detector, RANDOM + extra + '\n')
    return [str(path), '--data-root', str(shapes), '--work-dir', work_dir]


def fault(kind, **options):
    return f'custom_hooks = [dict(type={kind!r}, **{options})]\n'


def assert_same_run(first, second):
    first, second = load_from_local(first), load_from_local(second)
    assert first['meta']['iter'] == second['meta']['iter']
    assert_same_tensors(first['state_dict'], second['state_dict'])


def start(arguments, log='log.txt'):
    """Start a command as a process with its own group, forked from one that has the imports."""
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(['mmevit.cli', 'mmdet.models', 'torch._dynamo'])
    process = context.Process(target=_run, args=(os.getcwd(), arguments, log))
    process.start()
    return process


def _run(folder, arguments, log):
    gc.freeze()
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
