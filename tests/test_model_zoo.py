"""EViT in one config of each family of mmdet's model zoo: a training step and a validation.

Families that only bring another backbone, dataset or training trick are left out, and so are
trackers and the detectors that need a language model.
"""

from collections.abc import Mapping
from pathlib import Path

import mmdet
import mmengine
import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import TRANSFORMS

import mmevit
from mmevit.compat import ops

ZOO = Path(mmdet.__path__[0], '.mim/configs')
WIDTHS = [32, 64, 96, 128]
ARCH = dict(stem_widths=[4] * 3, widths=WIDTHS, depths=[1] * 4, expansion=1)
CLASSES = ('circle', 'square', 'triangle', 'star')
CONFIGS = """
atss/atss_r50_fpn_1x_coco
autoassign/autoassign_r50-caffe_fpn_1x_coco
boxinst/boxinst_r50_fpn_ms-90k_coco
carafe/faster-rcnn_r50_fpn-carafe_1x_coco
cascade_rcnn/cascade-mask-rcnn_r50_fpn_1x_coco
cascade_rpn/cascade-rpn_faster-rcnn_r50-caffe_fpn_1x_coco
centernet/centernet-update_r50-caffe_fpn_ms-1x_coco
condinst/condinst_r50_fpn_ms-poly-90k_coco_instance
conditional_detr/conditional-detr_r50_8xb2-50e_coco
crowddet/crowddet-rcnn_r50_fpn_8xb2-30e_crowdhuman
dab_detr/dab-detr_r50_8xb2-50e_coco
ddod/ddod_r50_fpn_1x_coco
ddq/ddq-detr-4scale_r50_8xb2-12e_coco
deformable_detr/deformable-detr_r50_16xb2-50e_coco
detectors/cascade-rcnn_r50-rfp_1x_coco
detr/detr_r50_8xb2-150e_coco
dino/dino-4scale_r50_8xb2-12e_coco
double_heads/dh-faster-rcnn_r50_fpn_1x_coco
dyhead/atss_r50_fpn_dyhead_1x_coco
dynamic_rcnn/dynamic-rcnn_r50_fpn_1x_coco
faster_rcnn/faster-rcnn_r50_fpn_1x_coco
fcos/fcos_r50-caffe_fpn_gn-head_1x_coco
foveabox/fovea_r50_fpn_4xb4-1x_coco
fpg/retinanet_r50_fpg-chn128_crop640_50e_coco
free_anchor/freeanchor_r50_fpn_1x_coco
fsaf/fsaf_r50_fpn_1x_coco
gfl/gfl_r50_fpn_1x_coco
ghm/retinanet_r50_fpn_ghm-1x_coco
grid_rcnn/grid-rcnn_r50_fpn_gn-head_1x_coco
groie/faste-rcnn_r50_fpn_groie_1x_coco
guided_anchoring/ga-retinanet_r50_fpn_1x_coco
htc/htc_r50_fpn_1x_coco
lad/lad_r50-paa-r101_fpn_2xb8_coco_1x
ld/ld_r50-gflv1-r101_fpn_1x_coco
libra_rcnn/libra-faster-rcnn_r50_fpn_1x_coco
mask2former/mask2former_r50_8xb2-lsj-50e_coco
mask_rcnn/mask-rcnn_r50_fpn_1x_coco
maskformer/maskformer_r50_ms-16xb1-75e_coco
ms_rcnn/ms-rcnn_r50_fpn_1x_coco
nas_fcos/nas-fcos_r50-caffe_fpn_nashead-gn-head_4xb4-1x_coco
nas_fpn/retinanet_r50_nasfpn_crop640-50e_coco
paa/paa_r50_fpn_1x_coco
pafpn/faster-rcnn_r50_pafpn_1x_coco
panoptic_fpn/panoptic-fpn_r50_fpn_1x_coco
pisa/faster-rcnn_r50_fpn_pisa_1x_coco
point_rend/point-rend_r50-caffe_fpn_ms-1x_coco
queryinst/queryinst_r50_fpn_1x_coco
reppoints/reppoints-moment_r50_fpn_1x_coco
retinanet/retinanet_r50_fpn_1x_coco
rpn/rpn_r50_fpn_1x_coco
rtmdet/rtmdet_tiny_8xb32-300e_coco
sabl/sabl-retinanet_r50_fpn_1x_coco
scnet/scnet_r50_fpn_1x_coco
solo/solo_r50_fpn_1x_coco
solov2/solov2_r50_fpn_1x_coco
sparse_rcnn/sparse-rcnn_r50_fpn_1x_coco
tood/tood_r50_fpn_1x_coco
tridentnet/tridentnet_r50-caffe_1x_coco
vfnet/vfnet_r50_fpn_1x_coco
yolact/yolact_r50_1xb8-55e_coco
yolo/yolov3_d53_8xb8-ms-608-273e_coco
yolof/yolof_r50-c5_8xb8-1x_coco
yolox/yolox_s_8xb8-300e_coco
"""
NEED_COMPILED_MMCV = (
    *('carafe', 'cascade_rpn', 'ddod', 'dyhead', 'guided_anchoring', 'nas_fcos', 'pisa'),
    *('reppoints', 'tood', 'vfnet'),
)
NEED_CUDA = ('carafe', 'guided_anchoring')  # compiled mmcv has no CPU kernel for them
NEED_THEIR_OWN_BACKBONE = ('detectors', 'tridentnet')
NEED_A_PACKAGE = dict(boxinst='skimage', lad='sklearn', paa='sklearn')


@TRANSFORMS.register_module(force=True)
class BlankSemanticLabels:
    def __call__(self, results):
        return results | dict(gt_seg_map=np.zeros(results['img_shape'], np.uint8))


def shrink(node):
    """Give every head the four classes, and make it download nothing."""
    for key, value in list(node.items() if isinstance(node, Mapping) else enumerate(node)):
        if key in ('num_classes', 'num_things_classes') and value == 80:
            node[key] = len(CLASSES)
        elif key == 'num_stuff_classes':
            node[key] = 0
        elif key == 'class_weight' and isinstance(value, list):
            node[key] = value[-len(CLASSES) - 1 :]
        elif key == 'teacher_ckpt' or (key == 'init_cfg' and 'Pretrained' in str(value)):
            node[key] = None
        elif key in ('batch_augments', 'pretrained'):
            node.pop(key)
        elif isinstance(value, Mapping | list):
            shrink(value)


def swap_backbone(model):
    """What a user does: replace the backbone, and give its channels to the neck."""
    neck = model.get('neck') or model.get('panoptic_head') or model.rpn_head
    neck = neck[0] if isinstance(neck, list) else neck
    given = neck.in_channels
    stages = list(range(4))[-1 if isinstance(given, int) else -len(given) :]
    model.backbone = dict(type='EViT', arch=ARCH, out_indices=stages)
    widths = [WIDTHS[stage] for stage in stages]
    if neck.type == 'YOLOV3Neck':
        widths.reverse()
    neck.in_channels = widths[0] if isinstance(given, int) else widths


def miniature(name, shapes):
    model = Config.fromfile(ZOO / f'{name}.py').model
    swap_backbone(model)
    if 'teacher_config' in model:
        teacher = Config.fromfile(ZOO / model.teacher_config.removeprefix('configs/'))
        shrink(teacher.model)
        model.teacher_config = dict(model=teacher.model)
    shrink(model)
    if model.type == 'QueryInst':  # mmdet cannot paste the masks of boxes far outside the image
        for head in model.roi_head.bbox_head:
            head.bbox_coder.target_stds = [0.01] * 4
    with_mask = any(word in str(model) for word in ('mask_head', 'panoptic_head'))
    side = 384 if model.type == 'DDOD' else 256  # its deformable convolutions need 3x3 maps
    pipeline = [
        dict(type='LoadImageFromFile'),
        dict(type='LoadAnnotations', with_mask=with_mask),
        dict(type='Resize', scale=(side, side)),
        *[dict(type='BlankSemanticLabels')] * ('semantic_head' in str(model)),
        dict(type='PackDetInputs'),
    ]
    labels = str(shapes / 'annotations/instances_val2017.json')
    classes = CLASSES
    if model.type == 'CrowdDet':  # it takes one class, and several objects in each image
        content = mmengine.load(labels)
        first = content['categories'][0]
        objects = [each | dict(category_id=first['id']) for each in content['annotations'] * 2]
        objects = [each | dict(id=number) for number, each in enumerate(objects, 1)]
        classes, labels = (first['name'],), 'crowd.json'
        mmengine.dump(content | dict(annotations=objects, categories=[first]), labels)
    data = dict(type='EViTCocoDataset', ann_file=labels, metainfo=dict(classes=classes))
    data |= dict(data_prefix=dict(img=str(shapes / 'val2017')), pipeline=pipeline)
    sampler = dict(type='DefaultSampler', shuffle=False)
    return Config(
        dict(
            model=model,
            default_scope='mmdet',
            train_dataloader=dict(batch_size=2, sampler=sampler, dataset=dict(data, indices=2)),
            val_dataloader=dict(batch_size=1, sampler=sampler, dataset=dict(data, indices=1)),
            val_evaluator=dict(type='DumpResults', out_file_path='results.pkl'),
            train_cfg=dict(by_epoch=True, max_epochs=1),
            val_cfg={},
            optim_wrapper=dict(optimizer=dict(type='SGD', lr=1e-6)),
            default_hooks=dict(checkpoint=None),
            randomness=dict(seed=0),
            tensorboard=False,
        )
    )


@pytest.mark.slow
@pytest.mark.parametrize('name', CONFIGS.split(), ids=lambda name: name.split('/')[0])
def test_it_trains_and_predicts_or_gets_a_clear_error(name, shapes):
    family, refusal = name.split('/')[0], None
    if family in NEED_A_PACKAGE:
        pytest.importorskip(NEED_A_PACKAGE[family])
    if family in NEED_THEIR_OWN_BACKBONE:
        refusal = 'only with its own variant of ResNet'
    elif family in NEED_COMPILED_MMCV and ops.provider() != 'mmcv':
        refusal = 'needs compiled mmcv'
    elif family in NEED_CUDA and not torch.cuda.is_available():
        pytest.skip('no CUDA device')
    if refusal:
        with pytest.raises(mmevit.InputError, match=refusal):
            mmevit.train(miniature(name, shapes))
        return
    run = mmevit.train(miniature(name, shapes))
    assert 'on EViT' in run.log.read_text()
    (result,) = mmengine.load('results.pkl')
    assert any(key.startswith('pred_') for key in result)
