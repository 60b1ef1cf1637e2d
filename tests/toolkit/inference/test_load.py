"""`mmevit.load`, and the model that it returns."""

import json
import os
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.logging import MMLogger
from PIL import Image
from pycocotools import mask as coco_mask

import mmevit
from mmevit import InputError
from mmevit.checkpoints.files import load_from_local
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.engine import large_masks as large_images
from mmevit.utils.boxes import from_xywh, iou
from tests.helpers import classifier_config, mini_config
from tests.other_detectors import OTHER_DETECTORS, other_config


def assert_same(first, second):
    assert len(first) == len(second) > 0
    np.testing.assert_allclose(first.scores, second.scores, atol=1e-5)
    np.testing.assert_allclose(first.boxes, second.boxes, atol=1e-2)
    assert first.names.tolist() == second.names.tolist()


@pytest.fixture
def photo(shapes):
    return shapes / 'val2017/val_0001.jpg'


@pytest.mark.compiled
@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_a_path_a_pil_image_and_an_array_agree(trained, photo, detector):
    model = mmevit.load(trained(detector)[1])
    found = model(photo, score_thr=0)
    labels = json.loads((photo.parents[1] / 'annotations/instances_val2017.json').read_text())
    truth = from_xywh([a['bbox'] for a in labels['annotations'] if a['image_id'] == 1])
    assert iou(model(photo).boxes, truth).max(0).min() > 0.5
    array = np.array(Image.open(photo))
    for same in (str(photo), Image.open(photo), Image.open(photo).convert('RGBA'), array):
        assert_same(model(same, score_thr=0), found)
    assert np.array_equal(array, Image.open(photo))
    assert not np.array_equal(model(array[..., ::-1], score_thr=0).scores, found.scores)

    assert found.boxes.shape == (len(found), 4)
    assert found.names.tolist() == [model.classes[label] for label in found.labels]
    assert found.scores.tolist() == sorted(found.scores, reverse=True)
    if detector == 'mask_rcnn':
        assert (found.masks.shape, found.masks.dtype) == ((len(found), 128, 128), bool)
    else:
        assert found.masks is None
    assert len(model(photo, score_thr=float(found.scores[2]))) == 3
    assert np.array_equal(model(photo, score_thr=1).draw(), array)
    assert found.draw().size == (128, 128)
    assert not np.array_equal(found.draw(), array)


def test_a_batch_gives_what_its_images_give_alone(trained, shapes):
    model = mmevit.load(trained('mask_rcnn')[1])
    sources = [Image.open(path) for path in sorted(shapes.glob('val2017/*'))]
    sources[1], sources[3] = sources[1].resize((200, 70)), sources[3].resize((50, 160))
    batches = []
    model.model.backbone.register_forward_pre_hook(lambda _, x: batches.append(len(x[0])))
    together = model(sources, score_thr=0)
    assert sorted(batches) == [1, 1, 3]
    for found, source in zip(together, sources, strict=True):
        assert_same(found, model(source, score_thr=0))
        assert found.masks.shape[:0:-1] == source.size
    assert model([]) == []


@pytest.mark.parametrize(
    ('source', 'options', 'message'),
    [
        ('absent.jpg', {}, 'Cannot open the image absent.jpg'),
        (np.zeros((9, 9, 3)), {}, r'\(9, 9, 3\) of float64'),
        (np.zeros((3, 40, 50), np.uint8), {}, 'height, width, 3'),
        (np.zeros((0, 9, 3), np.uint8), {}, 'height, width, 3'),
        (np.zeros((20, 9000, 3), np.uint8), {}, '9000x20, too thin'),
        (None, {}, 'not a NoneType'),
        ([], dict(score_thr=50), 'from 0 to 1'),
        ([], dict(batch_size=0), 'positive'),
    ],
)
def test_bad_input_is_named(trained, source, options, message):
    with pytest.raises(InputError, match=message):
        mmevit.load(trained()[1])(source, **options)


def test_loading_is_quiet_and_leaves_the_generator_alone(trained, capsys, monkeypatch):
    checkpoint = trained()[1]
    monkeypatch.setattr(MMLogger, '_instance_dict', OrderedDict())  # as in a new program
    capsys.readouterr()
    before = torch.get_rng_state()
    mmevit.load(checkpoint, device=torch.device('cpu'))
    assert torch.equal(torch.get_rng_state(), before)
    assert not capsys.readouterr().out
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        mmevit.load(checkpoint, device='cuda:99')


def test_a_classifier_gives_the_scores_of_test(cli, class_folders):
    config = classifier_config()
    run = mmevit.train(config, data_root=class_folders)
    mmevit.test(config, run.checkpoint, data_root=class_folders, out='p.pkl')
    model = mmevit.load(run.checkpoint)
    assert model.classes == ['even', 'odd']
    for expected in np.load('p.pkl', allow_pickle=True):
        found = model(expected['img_path'])
        assert found.scores.tolist() == pytest.approx(expected['pred_score'][found.labels].tolist())
        assert found.names[0] == model.classes[expected['pred_label'].item()]
    assert not np.array_equal(found.draw(), found.picture)
    cli('predict', run.checkpoint, class_folders / 'val', '--out', 'p')
    assert len(json.loads(Path('p/results.json').read_text())) == 2 * 5


@pytest.mark.integration
@pytest.mark.parametrize('name', OTHER_DETECTORS)
def test_other_detectors_give_the_results_of_test(cli, shapes, name):
    config = other_config(name, shapes)
    run = mmevit.train(config)
    mmevit.test(config, run.checkpoint, coco_results='r')
    expected = [r for r in json.loads(Path('r.bbox.json').read_text()) if r['image_id'] == 1]
    found = mmevit.load(run.checkpoint)(shapes / 'val2017/val_0001.jpg', score_thr=0)
    assert len(found) == len(expected) > 0
    assert found.scores.tolist() == pytest.approx(sorted(r['score'] for r in expected)[::-1])
    assert (found.masks is not None) == (name == 'mask2former')
    assert 'Saved 5 images' in cli('predict', run.checkpoint, shapes / 'val2017')


def test_a_checkpoint_without_class_names_takes_the_config_s_or_numbers(trained, photo, capsys):
    config, checkpoint = trained()
    expected = mmevit.load(checkpoint)(photo, score_thr=0)
    state = load_from_local(str(checkpoint))['state_dict']
    torch.save(state, 'bare.pth')
    torch.save(dict(state_dict=state, meta=dict(dataset_meta=dict(palette=None))), 'palette.pth')
    for file in ('bare.pth', 'palette.pth'):
        assert_same(mmevit.load(file, config=config)(photo, score_thr=0), expected)

    cfg = load_config(config)
    cfg.test_dataloader.dataset.metainfo = dict(classes=['circle'])
    with pytest.raises(InputError, match='has 4 classes, but the config names only 1'):
        mmevit.load('bare.pth', config=cfg)
    del cfg.test_dataloader.dataset.metainfo
    found = mmevit.load('bare.pth', config=cfg)(photo, score_thr=0)
    assert found.names.tolist() == [str(label) for label in expected.labels]
    assert 'numbered from 0' in capsys.readouterr().out

    cfg.model.bbox_head.num_classes = 80
    torch.save(build_model(cfg).state_dict(), 'coco.pth')
    assert mmevit.load('coco.pth', config=cfg).classes[:2] == ['person', 'bicycle']


def test_a_detector_that_would_run_another_config_is_refused(trained):
    Path('teacher.py').write_text('import os; os.mkdir("ran")')
    checkpoint = load_from_local(str(trained()[1]))
    kind = "type='KnowledgeDistillationSingleStageDetector', teacher_config='teacher.py'"
    checkpoint['meta']['cfg'] = checkpoint['meta']['cfg'].replace("type='RetinaNet'", kind)
    torch.save(checkpoint, 'odd.pth')
    with pytest.raises(InputError, match='never runs it'):
        mmevit.load('odd.pth')
    assert not os.path.exists('ran')


@pytest.mark.parametrize(('mode', 'color_type'), [('L', 'grayscale'), ('RGBA', 'unchanged')])
def test_models_with_one_or_four_channels(shapes, mode, color_type):
    labels = json.loads((shapes / 'annotations/instances_val2017.json').read_text())
    os.mkdir('im')
    for image in labels['images']:
        source = Image.open(shapes / 'val2017' / image['file_name']).convert(mode)
        image['file_name'] += '.png'
        source.save(path := f'im/{image["file_name"]}')
    Path('a.json').write_text(json.dumps(labels))
    extra = f"""
count = {len(mode)}
model['backbone']['in_channels'] = count
model['data_preprocessor'] = dict(mean=None, std=None, bgr_to_rgb=False)
_base_.train_pipeline[0].color_type = _base_.test_pipeline[0].color_type = {color_type!r}
for part in (train_dataloader, val_dataloader):
    part['dataset'].update(data_root='', ann_file='a.json', data_prefix=dict(img='im'))
val_evaluator = dict(ann_file='a.json', outfile_prefix='r')
"""
    model = mmevit.load(mmevit.train(mini_config('.', extra=extra)).checkpoint)
    expected = [r['score'] for r in json.loads(Path('r.bbox.json').read_text())][-10:]
    for same in (path, source, np.array(source)):
        found = model(same, score_thr=0)
        assert found.scores.tolist() == pytest.approx(expected)
        assert found.draw().mode == 'RGB'


@pytest.mark.compiled
def test_a_large_image_gets_its_masks_one_at_a_time(trained, photo, monkeypatch):
    model = mmevit.load(trained('mask_rcnn')[1])
    with torch.no_grad():  # whole boxes, so that the masks have a known shape
        model.model.roi_head.mask_head.conv_logits.bias.fill_(50)
    source = Image.open(photo).resize((512, 384))
    exact = model(source, score_thr=0)
    monkeypatch.setattr(large_images, 'LARGE', 100_000)
    head, pasted = model.model.roi_head.mask_head, []
    paste = head._predict_by_feat_single
    head._predict_by_feat_single = lambda **given: pasted.append(paste(**given)) or pasted[-1]
    found = model(source, score_thr=0)
    assert pasted[0].shape[1:] == (48, 64)
    assert_same(found, exact)
    assert found.masks.shape == exact.masks.shape
    for ours, theirs in zip(found.rles, exact.rles, strict=True):
        # Within a pixel of the network's input.
        np.testing.assert_allclose(coco_mask.toBbox(ours), coco_mask.toBbox(theirs), atol=16)
