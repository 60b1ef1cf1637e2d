"""An exported detector against the PyTorch model, from images to objects."""

import json
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample
from PIL import Image

import mmevit
from mmevit import InputError
from mmevit.checkpoints.weights import read_weights
from mmevit.cli import main
from mmevit.toolkit.export import detector as image_form
from mmevit.toolkit.export import int8
from mmevit.toolkit.export.graph import FLOAT, UINT8, Graph
from mmevit.toolkit.export.int8 import quantize
from mmevit.toolkit.export.onnx_model import run_onnx
from mmevit.toolkit.inference.onnx_detector import OnnxDetector
from tests.helpers import ROOT

onnx = pytest.importorskip('onnx')
pytest.importorskip('onnxruntime')


@pytest.fixture
def exported(made_once, trained):
    def get(detector):
        def fill(folder):
            checkpoint, out = trained(detector)[1], folder / 'model.onnx'
            assert main(['export', str(checkpoint), f'--out={out}']) == 0

        return made_once(f'exported_{detector}', fill) / 'model.onnx'

    return get


def known_image(shapes, size):
    return np.asarray(Image.open(shapes / 'val2017/val_0002.jpg').resize(size))


@pytest.mark.parametrize('keep_ratio', [True, False])
def test_it_prepares_an_image_as_mmdet_does(trained, keep_ratio):
    model = mmevit.load(trained()[1])
    image_form.resize_step(model.cfg).update(scale=(90, 50), keep_ratio=keep_ratio)
    model.configure(model.cfg)
    graph = Graph()
    images, _, scale = image_form._prepare(graph, model.cfg, 32)
    outputs = dict(images=(images, FLOAT, [1, 3, 'h', 'w']), scale=(scale, FLOAT, [4]))
    file = graph.model({'picture': (UINT8, ['height', 'width', 3])}, outputs)
    rng = np.random.default_rng(0)
    for height, width in rng.integers(8, 400, (12, 2)):
        rgb = rng.integers(0, 256, (height, width, 3), np.uint8)
        sample = model.prepare(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)).sample
        batch = dict(inputs=[sample['inputs']], data_samples=[DetDataSample()])
        expected = model.model.data_preprocessor(batch)['inputs']
        ours, scale = run_onnx(file, picture=torch.from_numpy(rgb))
        torch.testing.assert_close(ours, expected, atol=1.1 / 57, rtol=0)  # one gray level
        assert scale.tolist() == pytest.approx(sample['data_samples'].scale_factor * 2)


@pytest.mark.integration
@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
def test_it_finds_what_pytorch_finds_at_any_size(cli, exported, trained, shapes, detector):
    ours, theirs = mmevit.load(exported(detector)), mmevit.load(trained(detector)[1])
    assert (ours.classes, ours.record()) == (theirs.classes, theirs.record())
    assert ours.threshold_source == 'default'
    for size in [(128, 128), (301, 290), (60, 64)]:
        found, expected = (
            model(known_image(shapes, size), score_thr=0.5) for model in (ours, theirs)
        )
        assert found.names.tolist() == expected.names.tolist() != []
        assert found.boxes == pytest.approx(expected.boxes, abs=0.5)
        assert found.scores == pytest.approx(expected.scores, abs=0.02)
        if detector == 'mask_rcnn':
            assert (found.masks != expected.masks).sum() < 0.01 * expected.masks.sum()
    scores, expected = ours.evaluate(shapes), theirs.evaluate(shapes)
    for key in ('bbox_mAP', 'segm_mAP')[: 1 + (detector == 'mask_rcnn')]:
        assert scores[key] == pytest.approx(expected[key], abs=0.01)
        assert scores[key] > 0.2

    cli('predict', exported(detector), shapes / 'val2017', '--out', 'drawn')
    assert len(list(Path('drawn').glob('*.jpg'))) == 5
    files = [trained(detector)[1], exported(detector)]
    said = cli('benchmark', '--files', *files, '--pictures', shapes / 'val2017', '--repeats', 1)
    assert re.search(r'\.pth +\d+ +1\.00x\n.*\.onnx +\d+ +[\d.]+x', said)
    assert 'built in' in cli('test', exported(detector), shapes, '--size', 64, 64, status=1)


def test_it_records_only_the_digests_of_the_training_images():
    model = mmevit.load(ROOT / 'tests/fixtures/format3_fit/model.pth')
    metadata = image_form._metadata(model)
    digests = model.trained_on.metadata()['training_images']['digests']
    assert digests and metadata['training_images'] == dict(digests=digests, perceptual_hashes='')
    assert 'trained_on' not in metadata


@pytest.mark.integration
def test_a_file_with_the_record_of_release_0_2_opens(exported):
    saved = ROOT / 'tests/fixtures/format3_fit/model.pth'
    file = onnx.load(exported('retinanet'))
    (entry,) = (each for each in file.metadata_props if each.key == 'training_images')
    entry.key, entry.value = 'trained_on', json.dumps(read_weights(str(saved)).record['trained_on'])
    assert OnnxDetector(file.SerializeToString(), 'old').trained_on == mmevit.load(saved).trained_on


@pytest.mark.integration
def test_the_manual_runs_it_without_mmevit(exported, trained, shapes, capsys, monkeypatch):
    shutil.copy(exported('retinanet'), 'chess.onnx')
    shutil.copy(shapes / 'val2017/val_0002.jpg', 'photo.jpg')
    expected = mmevit.load(trained()[1])('photo.jpg')
    (example,) = re.findall(
        r'```python\n(import json.*?)```', (ROOT / 'docs/deployment.md').read_text(), re.DOTALL
    )
    capsys.readouterr()
    for module in ('mmevit', 'torch', 'cv2'):
        monkeypatch.setitem(sys.modules, module, None)
    exec(example, {})
    monkeypatch.undo()
    printed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert printed == expected.names.tolist() != []


@pytest.mark.integration
def test_choices_and_int8_are_built_in(cli, trained, shapes, monkeypatch):
    reader = mock.Mock(wraps=int8.read_dataset)
    monkeypatch.setattr(int8, 'read_dataset', reader)
    model, image = mmevit.load(trained()[1]), known_image(shapes, (128, 128))
    classes = model(image).names[:1].tolist()
    choices = dict(classes=classes, max_dets=2, agnostic_nms=True, iou_thr=0.3, size=(66, 66))
    flags = ['--classes', *classes, '--max-dets', 2, '--agnostic-nms', '--iou-thr', 0.3]
    said = cli(
        'export', trained()[1], '--out', 'a.onnx', *flags, '--size', 66, 66, '--int8', shapes
    )
    before, after = (float(re.search(rf'{row} +([\d.]+)', said)[1]) for row in ('float', 'int8'))
    assert before == pytest.approx(100 * model.evaluate(shapes, **choices)['bbox_mAP'], abs=1)
    assert after > 0.7 * before > 0
    assert said.count('Scored 5 images') == 1 and '--split' not in said
    assert reader.call_count == 1
    assert onnx.load('a.onnx').ir_version == 8
    assert 'QuantizeLinear' in {node.op_type for node in onnx.load('a.onnx').graph.node}
    found = mmevit.load('a.onnx')(image, score_thr=0)
    assert found.names.tolist() == classes * len(found)
    assert 1 <= len(found) <= 2


@pytest.mark.integration
def test_masks_survive_int8_and_an_image_with_nothing(exported, shapes):
    model, image = onnx.load(exported('mask_rcnn')), known_image(shapes, (128, 128))
    expected = mmevit.load(exported('mask_rcnn'))(image)[0]
    found = OnnxDetector(quantize(model, [image]).SerializeToString(), 'int8')(image)
    overlaps = (found.masks & expected.masks).sum((1, 2)) / (found.masks | expected.masks).sum(
        (1, 2)
    )
    assert overlaps.max() > 0.8

    last_nms = [node for node in model.graph.node if node.op_type == 'NonMaxSuppression'][-1]
    (threshold,) = (x for x in model.graph.initializer if x.name == last_nms.input[4])
    threshold.raw_data = np.float32(1).tobytes()
    assert OnnxDetector(model.SerializeToString(), 'blind')(image).masks.shape == (0, 128, 128)


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--form', 'tensors', '--size', 64, 64], '--size needs --form picture'),
        (['--backbone', '--max-dets', 3], '--max-dets needs a whole detector'),
        (['--backbone', '--form', 'picture'], '--form needs a whole detector'),
        (['--classes', 'dog'], "no class 'dog'"),
    ],
)
def test_a_flag_that_cannot_act_is_refused(cli, trained, flags, message):
    assert message in cli('export', trained()[1], '--out', 'a.onnx', *flags, status=1)
    assert not Path('a.onnx').exists()


@pytest.mark.slow
def test_the_pretrained_detector_is_exported_and_quantized(cli, shared):
    images = shared / 'data/coco_boxes/val'
    cli('export', 'evit-tiny-coco', '--out', 'a.onnx')
    path = sorted(images.iterdir())[0]
    rgb, floats = np.asarray(Image.open(path).convert('RGB')), onnx.load('a.onnx')
    quantized = quantize(floats, [rgb])
    assert sum(node.op_type == 'QuantizeLinear' for node in quantized.graph.node) > 20
    expected = mmevit.load('evit-tiny-coco')(rgb, score_thr=0)[0]
    for graph in (floats, quantized):
        found = OnnxDetector(graph.SerializeToString(), 'file')(rgb, score_thr=0)[:3]
        assert np.abs(found.boxes - expected.boxes).max(1).min() < 8


def test_a_file_that_is_not_onnx_is_named():
    Path('a.onnx').write_text('<html>')
    with pytest.raises(InputError, match=r'a\.onnx is damaged'):
        mmevit.load('a.onnx')
