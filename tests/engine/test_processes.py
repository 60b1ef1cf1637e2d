"""Kills, signals, a full disk and several ranks, with real processes."""

import json
import os
import random
import re
import shutil
import signal
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from torch.utils.data import DataLoader

from mmevit.checkpoints.files import load_from_local
from mmevit.compat.loaders import iter_with_signals_blocked, start_worker
from tests.engine.runs import (
    WORKERS,
    assert_same_run,
    config,
    fault,
    finish,
    launch,
    run_ranks,
    start,
    wait,
)

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(sys.platform != 'linux', reason='needs the signals of Linux'),
]
KEEP_ONE = 'default_hooks = dict(checkpoint=dict(max_keep_ckpts=1))\n'


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """These runs are compared bit for bit, and have more ranks than a machine may have GPUs."""
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '-1')


def has_reached(iteration):
    return any(int(path.name) >= iteration for path in Path().glob('steps/*'))


def wait_for(condition, process):
    while not condition():
        assert process.is_alive(), Path('log.txt').read_text()[-3000:]
        time.sleep(0.002)


@pytest.mark.parametrize(
    'kills', [4, pytest.param(20, marks=[pytest.mark.slow, pytest.mark.timeout(1200)])]
)
def test_kills_at_random_moments_change_nothing(shapes, kills):
    epochs = kills + 3
    extra = f'{KEEP_ONE}train_cfg = dict(max_epochs={epochs}, val_interval=4)\n'
    finish(start(['train', *config(shapes, extra, work_dir='whole')]))

    extra += fault('Announce') + WORKERS
    command = ['train', *config(shapes, extra), '--resume', '--save-every', '2']
    rng, in_a_save = random.Random(0), 0
    for kill in range(kills):
        shutil.rmtree('steps', ignore_errors=True)
        process = start(command)
        # One kill an epoch, placed by iteration so that the machine's speed does not matter.
        wait_for(partial(has_reached, 5 * kill + rng.randrange(5)), process)
        time.sleep(rng.uniform(0, 0.05))
        if kill % 2:
            wait_for(lambda: any(Path('run').glob('*.pth.*partial')), process)
        os.killpg(process.pid, signal.SIGKILL)
        finish(process, -signal.SIGKILL)
        in_a_save += any(Path('run').glob('*.pth.*partial'))
    assert 'resumed epoch' in finish(start(command))
    print(f'{kills} kills, {in_a_save} during a save')
    assert in_a_save
    assert [path.name for path in Path('run').glob('*.pth*')] == [f'epoch_{epochs}.pth']
    assert_same_run(f'run/epoch_{epochs}.pth', f'whole/epoch_{epochs}.pth')


def test_a_full_disk_loses_no_checkpoint(shapes):
    full = fault('FillDisk', at=7, limit=10_000)  # the log is longer than that already
    log = finish(start(['train', *config(shapes, KEEP_ONE + full)]), 1)
    assert 'Traceback' not in log
    assert 'The log file is incomplete' in log
    assert re.search(r'Cannot write \S*epoch_2\.pth.*Earlier files are intact', log)
    assert [path.name for path in Path('run').glob('*.pth*')] == ['epoch_1.pth']
    assert 'resumed epoch: 1' in finish(start(['train', *config(shapes, KEEP_ONE), '--resume']))


@pytest.mark.parametrize('number', [2, 15])
def test_a_signal_to_the_whole_group_spares_the_workers_until_the_save(shapes, number):
    extra = WORKERS + 'val_dataloader.update(num_workers=2, persistent_workers=True)\n'
    extra += fault('Signal', at=6, number=number, group=True)
    log = finish(start(['train', *config(shapes, extra)]), 128 + number)
    assert 'Traceback' not in log
    assert load_from_local('run/iter_7.pth')['meta']['mmevit']['position']['batch'] == 2


def test_a_signal_spares_a_worker_that_is_still_starting():
    class Early(partial):
        def __call__(self, worker_id):
            os.kill(os.getpid(), signal.SIGTERM)
            super().__call__(worker_id)

    loader = DataLoader(range(3), num_workers=1, worker_init_fn=Early(start_worker, None))
    assert [int(batch) for batch in iter_with_signals_blocked(loader)] == [0, 1, 2]


RANKS = """
model['backbone'].update(with_cp=True, frozen_stages=1)
train_dataloader['batch_size'] = 1
train_cfg = dict(max_epochs=3, val_interval=3)
"""


@pytest.mark.parametrize(
    'ranks', [pytest.param(2, marks=pytest.mark.compiled), pytest.param(3, marks=pytest.mark.slow)]
)
def test_ranks_stop_together_and_resume_exactly(shapes, ranks):
    stop = fault('Signal', at=6, rank=1)  # to a rank that does not save
    log = run_ranks(ranks, ['train', *config(shapes, RANKS + stop)], 128 + signal.SIGTERM)
    assert 'Stopped by SIGTERM' in log
    assert not Path('run/epoch_3.pth').exists()
    assert 'coco/bbox_mAP' in run_ranks(ranks, ['train', *config(shapes, RANKS), '--resume'])
    run_ranks(ranks, ['train', *config(shapes, RANKS, work_dir='whole'), '--no-validate'])
    assert_same_run('run/epoch_3.pth', 'whole/epoch_3.pth')


@pytest.mark.slow
def test_the_script_passes_a_signal_on_and_two_nodes_continue_its_run(shapes):
    path, *arguments = config(shapes, RANKS + WORKERS + fault('Announce'))
    (process,) = launch('dist_train.sh', path, 2, *arguments)
    while not has_reached(0):
        assert process.poll() is None, Path('node0.txt').read_text()[-4000:]
        time.sleep(0.01)
    process.terminate()  # as a scheduler would
    assert 'Stopped by SIGTERM' in wait([process], ok=False)
    assert not Path('run/epoch_3.pth').exists()
    path, *arguments = config(shapes, RANKS)
    log = wait(launch('dist_train.sh', path, 1, *arguments, '--resume', nodes=2))
    assert 'resumed epoch' in log
    assert 'coco/bbox_mAP' in log
    run_ranks(2, ['train', *config(shapes, RANKS, work_dir='whole'), '--no-validate'])
    assert_same_run('run/epoch_3.pth', 'whole/epoch_3.pth')


def test_two_ranks_score_five_images_as_one_does(shapes, trained):
    path, checkpoint = trained('mask_rcnn')
    flags = ['--data-root', shapes, '--coco-results']
    one = finish(start(['test', path, checkpoint, *flags, 'one']))
    two = wait(launch('dist_test.sh', path, checkpoint, 2, *flags, 'two'))
    scores = [dict(re.findall(r'coco/(\w+) +([\d.]+)', log)) for log in (one, two)]
    assert scores[0] == scores[1]
    assert min(float(scores[0][name]) for name in ('bbox_mAP', 'segm_mAP')) > 0.1
    results = [json.loads(Path(f'{name}.bbox.json').read_text()) for name in ('one', 'two')]
    assert [r['score'] for r in results[0]] == pytest.approx([r['score'] for r in results[1]])


def test_slurm_script_starts_ranks_from_the_variables_of_srun(shapes, tmp_path, monkeypatch):
    (tmp_path / 'scontrol').write_text('#!/bin/sh\necho 127.0.0.1\n')
    (tmp_path / 'srun').write_text("""#!/bin/bash
echo "$@" > srun.txt
while [[ $1 != "$PYTHON" ]]; do shift; done
export SLURM_NTASKS=2 SLURM_NODELIST=here MASTER_PORT=$PORT
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@"; status=$?
wait; exit $status
""")
    for name in ('srun', 'scontrol'):
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv('PATH', str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv('GPUS', '2')
    path = config(shapes, fault('Poison', at=4, what='loss', rank=1))[0]
    log = wait(
        launch('slurm_train.sh', 'queue', 'job', path, 'run', '--data-root', shapes), ok=False
    )
    assert '--ntasks 2 --ntasks-per-node 2 --gres gpu:2' in Path('srun.txt').read_text()
    assert '--disable-status --signal TERM@120' in Path('srun.txt').read_text()
    assert log.count('The loss is not finite at iteration 5') == 2  # both ranks stop
    assert load_from_local('run/epoch_1.pth')['meta']['mmevit']['position']['ranks'] == 2
