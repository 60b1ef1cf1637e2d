import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools import mask as coco_mask

import mmevit
from mmevit.checkpoints.files import load_from_local
from mmevit.checkpoints.safe_config import safe_config
from mmevit.compat import versions
from mmevit.config.loading import load_config
from mmevit.models.variants import VARIANTS
from mmevit.toolkit.inference import segmenter
from tests.engine.runs import assert_same_run, run_ranks
from tests.helpers import CONFIGS, scrambled
from tests.segmenters import as_ade20k, segmenter_config

NAMES = sorted(path.stem for path in CONFIGS.glob('*ade20k.py'))
UPERNET = 'upernet_evit_small_160k_ade20k'
SHAPES = ['circle', 'square', 'triangle', 'star']
needs_mmseg = pytest.mark.skipif(not find_spec('mmseg'), reason='the extra `seg` is absent')


@pytest.fixture(scope='module')
def ade(shapes, tmp_path_factory):
    root = tmp_path_factory.mktemp('ade')
    as_ade20k(shapes, root, SHAPES)
    return root


@pytest.fixture(scope='module')
def upernet(ade):
    """A config and its checkpoint, with a last layer that tells several classes apart."""
    cfg = segmenter_config(UPERNET, SHAPES)
    path = mmevit.train(cfg, data_root=ade, work_dir=ade / 'run', no_validate=True).checkpoint
    model = mmevit.load(path, device='cpu').model
    torch.manual_seed(0)
    scrambled(model.decode_head)
    checkpoint = load_from_local(path)
    torch.save({'meta': checkpoint['meta'], 'state_dict': model.state_dict()}, path)
    return cfg, path


def test_without_the_extra_the_configs_say_what_to_install(cli, monkeypatch):
    monkeypatch.setattr(versions, 'find_spec', lambda name: name != 'mmseg')
    assert 'pip install mmsegmentation' in cli('train', UPERNET, status=1)
    meta = {'cfg': "default_scope = 'mmseg'", 'dataset_meta': {'classes': ['a']}}
    torch.save({'meta': meta, 'state_dict': {'a': torch.ones(1)}}, 'a.pth')
    assert 'extra `seg`' in cli('predict', 'a.pth', CONFIGS.parent / 'docs/images', status=1)


@needs_mmseg
@pytest.mark.integration
def test_the_backbone_builds_with_mmseg_imported_first():
    code = 'from mmseg.registry import MODELS; import mmevit; MODELS.build(dict(type="EViT"))'
    subprocess.run([sys.executable, '-c', code], check=True)


@needs_mmseg
@pytest.mark.parametrize('name', NAMES)
def test_a_config_trains_resumes_and_validates(name, ade):
    model = load_config(name).model
    widths = VARIANTS['EViT'][model.backbone.arch].widths
    assert tuple(model.get('neck', model.decode_head).in_channels) == widths
    assert model.get('auxiliary_head', {}).get('in_channels', widths[2]) == widths[2]
    cfg = segmenter_config(name, SHAPES)
    whole = mmevit.train(cfg, data_root=ade, work_dir='whole', save_every=2)
    run = mmevit.train(cfg, data_root=ade, work_dir='run', resume='whole/iter_2.pth')
    assert run.metrics['mIoU'] == whole.metrics['mIoU'] > 0
    assert_same_run(run.checkpoint, 'whole/iter_4.pth')


@needs_mmseg
def test_predicted_maps_score_what_the_test_command_gives(cli, upernet, ade):
    cfg, checkpoint = upernet
    metrics = mmevit.test(cfg, checkpoint, data_root=ade, show_dir='shown')
    assert len(list(Path('shown').rglob('*.png'))) == 5
    cli('publish', checkpoint, '--out', 'model.pth')
    cli('predict', 'model.pth', ade / 'images/validation', '--out', 'out')
    names = sorted(path.stem for path in (ade / 'images/validation').iterdir())
    truth = np.stack([Image.open(ade / f'annotations/validation/{n}.png') for n in names]) - 1
    found = np.stack([Image.open(f'out/{n}.labels.png') for n in names])
    assert len(np.unique(found)) > 1
    ious = [
        ((truth == c) & (found == c)).sum() / ((truth == c) | (found == c)).sum()
        for c in np.union1d(truth, found)
    ]
    assert metrics['mIoU'] == pytest.approx(100 * np.mean(ious), abs=0.01)
    for record in json.loads(Path('out/results.json').read_text()):
        expected = found[record['image_id'] - 1] == record['category_id'] - 1
        assert (coco_mask.decode(record['segmentation']) == expected).all()
    assert Path(f'out/{names[0]}.drawn.jpg').exists()


@needs_mmseg
def test_a_large_image_gets_its_logits_at_a_limited_size(upernet, ade, monkeypatch):
    model = mmevit.load(upernet[1])
    image = Image.open(ade / 'images/validation/val_0001.jpg').resize((600, 400))
    exact = model(image)
    assert sorted(exact.labels) == list(np.unique(exact.label_map))
    assert list(exact.scores) == sorted(exact.scores, reverse=True)
    monkeypatch.setattr(segmenter, 'MOST_LOGITS', 5 * 300 * 200)
    assert list(model.prepare(model.read(image)).sample['data_samples'].ori_shape) == [200, 300]
    assert (model(image).label_map == exact.label_map).mean() > 0.95


@needs_mmseg
def test_mistakes_are_named(cli, ade):
    assert 'ADEChallengeData2016.zip' in cli('train', UPERNET, status=1)
    cfg = segmenter_config(UPERNET, SHAPES, **{'model.auxiliary_head.num_classes': 150})
    with pytest.raises(mmevit.InputError, match=r'model\.auxiliary_head\.num_classes=5'):
        mmevit.train(cfg, data_root=ade)


@needs_mmseg
def test_a_stored_config_opens_no_file_of_class_weights():
    cfg = load_config(UPERNET, {'model.decode_head.loss_decode.class_weight': 'theirs.pkl'})
    assert 'theirs' not in str(safe_config(cfg, 'a.pth').to_dict())


@needs_mmseg
@pytest.mark.slow
def test_two_ranks_stop_and_resume_exactly(ade, monkeypatch):
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '-1')

    def train(work_dir, *flags, hooks=(), status=0):
        cfg = segmenter_config(UPERNET, SHAPES, custom_hooks=list(hooks))
        cfg.custom_imports.imports.append('tests.engine.faults')
        cfg.dump('two.py')
        command = ['train', 'two.py', '--data-root', ade, '--work-dir', work_dir, *flags]
        return run_ranks(2, command, status)

    log = train('run', hooks=[dict(type='Signal', at=1, rank=1)], status=143)
    assert 'Stopped by SIGTERM after iteration 2' in log
    assert 'mIoU' in train('run', '--resume')
    train('whole', '--no-validate')
    assert_same_run('run/iter_4.pth', 'whole/iter_4.pth')
