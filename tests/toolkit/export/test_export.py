import json
from pathlib import Path

import cv2
import pytest
import torch
from mmengine.structures import InstanceData
from torchvision.ops import batched_nms

import mmevit
from mmevit.checkpoints.weights import load_model, read_weights
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.toolkit.export.checking import check_same_detections
from mmevit.toolkit.export.dense import DenseBoxes
from mmevit.toolkit.export.graph import FLOAT, INT64, Graph
from mmevit.toolkit.export.network import export_network
from mmevit.toolkit.export.onnx_model import run_onnx
from mmevit.utils.errors import InputError
from tests.helpers import MINI, mini_config, scrambled

onnx = pytest.importorskip('onnx')
onnxruntime = pytest.importorskip('onnxruntime')

# Tracing takes long for each layer. The backbone's own test has its larger ratios.
QUICK_TO_TRACE = """
model['backbone'].update(shallow_ratios=(1, 1, 1, 1), deep_ratios=(1, 1, 1, 1))
model['neck'].update(start_level=2, num_outs=3)
model['bbox_head']['anchor_generator'].update(strides=[16, 32, 64])
"""


def run(path, **inputs):
    model = onnx.load(path)
    assert {node.domain for node in model.graph.node} == {''}
    assert model.ir_version == onnx.helper.find_min_ir_version_for(model.opset_import)
    session = onnxruntime.InferenceSession(path, providers=['CPUExecutionProvider'])
    outputs = session.run(None, {name: value.numpy() for name, value in inputs.items()})
    return list(map(torch.from_numpy, outputs))


@pytest.mark.slow  # every other export holds a backbone
def test_backbone_at_any_size(cli, trained):
    config, checkpoint = trained('mask_rcnn')
    cli('export', config, checkpoint, '--out', 'a.onnx', '--backbone')
    model = build_model(load_config(str(config)))
    load_model(model, *read_weights(str(checkpoint)))
    for shape in [(1, 3, 64, 64), (2, 3, 37, 90), (1, 3, 9, 5)]:
        images = torch.randn(shape)
        torch.testing.assert_close(
            run('a.onnx', images=images), list(model.backbone(images)), atol=1e-4, rtol=0
        )


@pytest.mark.integration
def test_classifier(cli):
    Path('c.py').write_text(
        f"_base_ = 'mmevit::evit2024_tiny_in1k'\n"
        f'model = dict(backbone=dict(arch=dict(_delete_=True, **{MINI})), '
        'neck=dict(in_channels=32), head=dict(in_channels=32))'
    )
    model = scrambled(build_model(load_config('c.py')))
    torch.save(model.state_dict(), 'c.pth')
    said = cli('export', 'c.py', 'c.pth', '--out', 'c.onnx')
    assert said.index('Tracing') < said.index('Checking') < said.index('Wrote')
    images = torch.randn(1, 3, 50, 70)
    torch.testing.assert_close(run('c.onnx', images=images)[0], model(images), atol=1e-4, rtol=0)
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load('c.onnx').metadata_props}
    assert (metadata['channel_order'], metadata['mean'][0]) == ('RGB', 123.675)


def detections_of_mmdet(model, images, size):
    outputs = model.bbox_head(model.extract_feat(images))
    return model.bbox_head.predict_by_feat(*outputs, batch_img_metas=[dict(img_shape=size)])[0]


def test_the_candidates_hold_the_detections_of_mmdet(trained):
    """At all five levels, and before any tracing."""
    config, checkpoint = trained()
    model = build_model(load_config(config)).eval()
    load_model(model, *read_weights(str(checkpoint)))
    images = torch.randn(1, 3, 96, 64)
    boxes, scores, labels = DenseBoxes(model)(images, torch.tensor([[90.0, 60]]))
    kept = batched_nms(boxes[0], scores[0], labels[0], 0.5)[:10]
    expected = detections_of_mmdet(model, images, (90, 60))
    assert labels[0, kept].tolist() == expected.labels.tolist()
    torch.testing.assert_close(
        [boxes[0, kept], scores[0, kept]], [expected.bboxes, expected.scores], atol=1e-3, rtol=0
    )


@pytest.mark.integration
def test_retinanet_on_tensors_gives_the_detections_of_mmdet(cli, shapes):
    config = mini_config('.', extra=QUICK_TO_TRACE)
    model = build_model(load_config(config)).eval()
    torch.nn.init.normal_(model.bbox_head.retina_cls.weight, std=0.01)  # scores that do not tie
    meta = dict(dataset_meta=dict(classes=tuple('abcd')), mmevit=dict(score_thr=0.0))
    torch.save(dict(state_dict=model.state_dict(), meta=meta), 'r.pth')
    cli('export', config, 'r.pth', '--out', 'cells.onnx', '--form', 'tensors')
    images, sizes = torch.randn(1, 3, 96, 64), torch.tensor([[90.0, 60]])
    boxes, scores, labels, index = run('cells.onnx', images=images, sizes=sizes)
    expected = detections_of_mmdet(model, images, (90, 60))
    assert index.tolist() == [0] * len(expected) != []
    assert labels.tolist() == expected.labels.tolist()
    torch.testing.assert_close(
        [boxes, scores], [expected.bboxes, expected.scores], atol=1e-3, rtol=0
    )

    stored = onnx.load('cells.onnx').metadata_props
    metadata = {entry.key: json.loads(entry.value) for entry in stored}
    bgr = cv2.imread(str(shapes / 'val2017/val_0001.jpg'))
    pixels = ((bgr[..., ::-1] - metadata['mean']) / metadata['std']).transpose(2, 0, 1)
    images = torch.from_numpy(pixels).float()[None]
    _, scores, *_ = run('cells.onnx', images=images, sizes=torch.tensor([[128.0, 128]]))
    prepared = model.data_preprocessor(dict(inputs=[torch.from_numpy(bgr).permute(2, 0, 1)]))
    expected = detections_of_mmdet(model, prepared['inputs'], (128, 128))
    torch.testing.assert_close(scores, expected.scores, atol=1e-4, rtol=0)
    assert (metadata['classes'], metadata['score_thr']) == (list('abcd'), 0.0)
    with pytest.raises(InputError, match='without --form tensors'):
        mmevit.load('cells.onnx')


def test_gfl_s_candidates_hold_the_detections_of_mmdet():
    model, images = mmevit.load('evit-tiny-coco').model, torch.randn(1, 3, 96, 160)
    model.bbox_head.test_cfg.update(score_thr=0.0, max_per_img=20)
    boxes, scores, labels = DenseBoxes(model)(images, torch.tensor([[90.0, 150]]))
    kept = batched_nms(boxes[0], scores[0], labels[0], 0.6)[:20]
    expected = detections_of_mmdet(model, images, (90, 150))
    assert labels[0, kept].tolist() == expected.labels.tolist()
    torch.testing.assert_close(boxes[0, kept], expected.bboxes, atol=1e-2, rtol=0)


@pytest.mark.parametrize('seed', range(5))
def test_nms_is_class_wise_and_exact_with_fp16_boxes(seed):
    """Adding an offset for each of 80 classes would overflow fp16 at this image size."""
    torch.manual_seed(seed)
    corners = 1200 + torch.rand(2, 300, 2) * 40
    boxes = torch.cat([corners, corners + 20 + torch.rand(2, 300, 2) * 40], 2).half().float()
    scores, labels = torch.rand(2, 300), torch.randint(76, 80, (2, 300))
    limit = [1, 7, 30, 100, 1000][seed]
    graph = Graph()
    kept = graph.nms('boxes', graph.by_group('scores', 'labels', 80), limit, 0.5, 0.2)
    inputs = dict(boxes=(FLOAT, [2, 300, 4]), scores=(FLOAT, [2, 300]), labels=(INT64, [2, 300]))
    model = graph.model(inputs, dict(kept=(graph.top_k(kept, limit), INT64, ['kept', 2])))
    (nms,) = (node for node in model.graph.node if node.op_type == 'NonMaxSuppression')
    assert nms.input[0] == 'boxes'

    expected = []
    for image in range(2):
        rows = batched_nms(boxes[image], scores[image], labels[image], 0.5)
        expected += [[image, int(row)] for row in rows[scores[image, rows] > 0.2][:limit]]
    assert run_onnx(model, boxes=boxes, scores=scores, labels=labels)[0].tolist() == expected


def test_the_self_check_allows_other_boxes_only_among_tied_scores():
    boxes, labels = torch.arange(40.0).view(10, 4), torch.zeros(10, dtype=torch.long)
    tied, distinct = torch.tensor([0.9] + [0.5] * 9), torch.linspace(0.9, 0.1, 10)
    moved = torch.cat([boxes[:1], boxes[1:] + 100])

    def check(ours, scores):
        check_same_detections(
            ours, scores, labels, InstanceData(bboxes=boxes, scores=scores, labels=labels)
        )

    check(moved, tied)
    for ours, scores in ((moved, distinct), (boxes + 100, tied)):
        with pytest.raises(InputError, match='differ'):
            check(ours, scores)


def test_a_graph_that_differs_is_refused():
    class Differs(torch.nn.Module):
        def forward(self, images):
            return images + float(torch.compiler.is_exporting())

    with pytest.raises(InputError, match="differ from PyTorch's"):
        export_network(Differs().eval(), 3, ['out'])


def test_the_config_is_optional_and_flags_go_anywhere(cli, trained):
    config, checkpoint = trained('mask_rcnn')  # refused once it is loaded, which is quick
    for arguments in ([config, '--out', 'a.onnx', checkpoint], [checkpoint, '--out', 'a.onnx']):
        assert 'MaskRCNN has no --form tensors' in cli(
            'export', *arguments, '--form', 'tensors', status=1
        )
