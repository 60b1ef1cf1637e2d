"""What `new-config` makes of the data, and what it warns of."""

import shutil

import pytest
import torch
from mmdet.registry import DATASETS
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from PIL import Image

import mmevit
from mmevit.checkpoints.weights import read_weights
from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.models.variants import BY_NAME
from tests.coco.coco_cases import save
from tests.helpers import MINI
from tests.toolkit.datasets import examples


def labelled(name, boxes_by_image, shade=0, **fields):
    images, annotations = [], []
    for i, boxes in enumerate(boxes_by_image):
        Image.new('RGB', (400, 300), (shade, i, 0)).save(file := f'{name}{i}.png')
        images.append(dict(id=i, file_name=file, width=400, height=300))
        annotations += [dict(image_id=i, category_id=1, bbox=box, **fields) for box in boxes]
    content = dict(images=images, annotations=annotations, categories=[dict(id=1, name='a')])
    return save(content, f'{name}.json')


BOX = [10, 10, 60, 60]


def write(cli, *flags, train=([BOX],), status=0, **fields):
    files = [
        '--train',
        labelled('t', train, **fields),
        '--val',
        labelled('v', [[BOX]], 9, **fields),
    ]
    return cli(
        'new-config', *files, '--images', '.', '--out', 'c.py', '--force', *flags, status=status
    )


@pytest.mark.parametrize('detector', ['retinanet', 'mask_rcnn'])
@pytest.mark.parametrize('name', BY_NAME)
def test_every_variant_fits_its_neck(cli, name, detector):
    write(cli, '--variant', name, '--detector', detector, segmentation=[[9, 9, 70, 9, 70, 70]])
    model = load_config('c.py').model
    assert (model.backbone.type, model.backbone.arch) == BY_NAME[name]
    assert tuple(model.neck.in_channels) == BY_NAME[name].widths


@pytest.mark.parametrize(('detector', 'shift'), [('retinanet', 0), ('mask_rcnn', 1)])
def test_a_light_neck_starts_from_the_pretrained_detector(cli, detector, shift):
    write(cli, '--detector', detector, segmentation=[[9, 9, 70, 9, 70, 70]])
    neck, state = build_model(load_config('c.py')).neck, read_weights('evit-tiny-coco').state
    with DefaultScope.overwrite_default_scope('mmdet'):
        neck.init_weights()
    for name in ('lateral_convs', 'fpn_convs'):
        for level, layer in enumerate(getattr(neck, name)[shift:]):
            assert layer.conv.weight.equal(state[f'neck.{name}.{level}.conv.weight'].float())


def test_force_keeps_a_config_that_was_edited(cli):
    write(cli)
    with open('c.py', 'a') as config:
        config.write('randomness = dict(seed=5)\n')
    assert 'is not replaced' in write(cli, status=1)
    assert load_config('c.py').randomness.seed == 5


def test_pretrained_weights_choose_the_variant(cli):
    source = mmevit.EViT2024('tiny')
    torch.save(source.state_dict(), 'w.pth')
    write(cli, '--pretrained', 'w.pth', '--light')
    backbone = build_model(load_config('c.py')).backbone
    backbone.init_weights()
    assert torch.equal(backbone.stem.conv1.weight, source.stem.conv1.weight)
    assert 'holds EViT2024-Tiny' in write(
        cli, '--pretrained', 'w.pth', '--variant', 'tiny', status=1
    )
    torch.save(mmevit.EViT(MINI).state_dict(), 'w.pth')
    assert 'no variant' in write(cli, '--pretrained', 'w.pth', status=1)


def test_image_flags_and_background_images_reach_the_dataset(cli):
    write(cli, '--exif', 'ignore', '--bit-depth', 12, train=[[BOX], []])
    with DefaultScope.overwrite_default_scope('mmdet'):
        dataset = DATASETS.build(load_config('c.py').train_dataloader.dataset)
    assert (dataset.reader.exif, dataset.reader.bit_depth) == ('ignore', 12)
    assert [len(sample['data_samples'].gt_instances) for sample in (dataset[0], dataset[1])] == [
        1,
        0,
    ]


def test_placeholders_do_not_shrink_the_anchors(cli):
    write(cli, '--detector', 'retinanet', train=[[BOX], [[0, 0, 1, 1]], [[0, 0, 0, 0]]])
    assert load_config('c.py').model.bbox_head.anchor_generator.octave_base_scale == 4


def test_a_dense_scene_raises_both_limits(cli):
    write(cli, train=[[[i, 10, 20, 20] for i in range(150)]])
    cfg = load_config('c.py')
    assert cfg.model.test_cfg.max_per_img == 300
    assert cfg.model.test_cfg.nms.iou_threshold == 0.6


def test_tiny_objects_shared_images_and_crowds_are_named(cli):
    assert 'shrink to under' not in write(cli, train=[[[5, 5, 12, 12]]])
    assert '1 of the 1 objects' in write(cli, '--size', 128, 96, train=[[[5, 5, 12, 12]]])
    assert 'also training' not in write(cli)
    shutil.copy('t0.png', 'v0.png')
    files = ['--train', 't.json', '--val', 'v.json', '--images', '.']
    assert 'if duplicates count as one' in cli('new-config', *files, '--out', 'd.py', status=1)
    assert 'is a crowd' in write(cli, iscrowd=1, status=1)


def model_and_rates():
    cfg = load_config('c.py')
    model = build_model(cfg)
    groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    return model, {parameter: group['lr'] for group in groups for parameter in group['params']}


@pytest.mark.parametrize(
    ('flags', 'head_rate', 'is_frozen'),
    [(['--no-light'], 3e-4, False), ([], 1e-3, True), (['--light', '--from-scratch'], 1e-3, False)],
)
def test_a_light_head_learns_faster_over_a_frozen_first_stage(cli, flags, head_rate, is_frozen):
    write(cli, '--detector', 'retinanet', *flags)
    model, rates = model_and_rates()
    first, second = (stage.blocks[0].bfsa.sfa.q.weight for stage in model.backbone.stages[:2])
    assert (first.requires_grad, second.requires_grad) == (not is_frozen, True)
    assert rates[second] == pytest.approx(3e-4)
    assert rates[model.bbox_head.retina_cls.weight] == pytest.approx(head_rate)


def test_it_starts_from_the_pretrained_weights_where_there_are_some(cli):
    assert 'no weights' not in write(cli, '--detector', 'retinanet')
    backbone = build_model(load_config('c.py')).backbone
    backbone.init_weights()
    pretrained_files = read_weights('evit-tiny').state['backbone.stem.conv1.weight']
    assert torch.equal(backbone.stem.conv1.weight, pretrained_files.float())
    assert 'no weights' not in write(cli, '--from-scratch')
    assert load_config('c.py').model.backbone.pretrained is False
    assert 'no weights for EViT2024-Large' in write(cli, '--variant', 'evit2024-large')


@pytest.mark.parametrize(
    ('flags', 'expected'),
    [([], ['p', 'r']), (['--val', 'd'], ['p', 'r']), (['--val-split', 'test'], ['p', 'q'])],
)
def test_one_dataset_gives_both_splits(cli, flags, expected):
    examples.voc(*'pqr', train='pq', val='r', test='q')
    cli('new-config', '--train', 'd', '--out', 'c.py', *flags)
    for split, stem in zip(('train', 'val'), expected, strict=True):
        assert examples.objects(f'c.{split}.json') == [
            (f'JPEGImages/{stem}.jpg', 'a', examples.BOX)
        ]


@pytest.mark.parametrize(
    ('flags', 'status', 'advice'),
    [
        (['--val', 'd'], 0, '. --val-split chooses another.'),
        (['--val-split', 'spare'], 1, 'no spare split. Give --val-split one of'),
    ],
)
def test_the_advice_names_the_flag_that_chooses_the_validation(cli, flags, status, advice):
    examples.voc(*'pqr', train='pq', val='r')
    assert advice in cli('new-config', '--train', 'd', '--out', 'c.py', *flags, status=status)


def test_tiny_objects_add_anchors_no_closer_than_twice_their_spacing(cli):
    write(cli, '--detector', 'retinanet', train=[[[9, 9, 8, 8]]])
    anchors = build_model(load_config('c.py')).bbox_head.prior_generator.base_anchors[0]
    sides = (anchors[:, 2:] - anchors[:, :2]).prod(1).sqrt()
    assert (sides.min(), sides.max()) == pytest.approx((16, 45), abs=0.5)
