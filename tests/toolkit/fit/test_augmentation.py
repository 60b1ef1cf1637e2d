"""No augmentation changes what a label means, and every object is trained on."""

import numpy as np
import pytest
import torch
from mmdet.models.task_modules import AnchorGenerator, ATSSAssigner
from mmdet.registry import DATASETS
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import BitmapMasks
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from PIL import Image

from mmevit.config.building import build_model
from mmevit.config.loading import load_config
from mmevit.models.assigner import EViTATSSAssigner
from mmevit.toolkit.fit.scale_jitter import EViTScaleJitter
from tests.toolkit.datasets import examples


def training_crops(cli, name, *flags):
    """The BGR pixels of an object that is red on its left and green on its right, many times."""
    examples.write('d/classes.txt', name)
    for split, number in (('train', 0), ('val', 1)):
        pixels = np.random.default_rng(number).integers(100, 140, (64, 96, 3), np.uint8)
        pixels[:12] = 255 * number  # or the two images would be duplicates
        pixels[16:48, 32:48], pixels[16:48, 48:64] = (200, 30, 30), (30, 200, 30)
        examples.write(f'd/{split}/{number}.txt', f'0 .5 .5 {1 / 3} .5')
        Image.fromarray(pixels).save(f'd/{split}/{number}.png')
    cli('new-config', '--train', 'd', '--out', 'c.py', *flags)
    np.random.seed(0)
    with DefaultScope.overwrite_default_scope('mmdet'):
        dataset = DATASETS.build(load_config('c.py').train_dataloader.dataset)
        samples = [dataset[0] for _ in range(100)]
    for sample in samples:
        ((x1, y1, x2, y2),) = sample['data_samples'].gt_instances.bboxes.tensor.int().tolist()
        yield sample['inputs'][:, y1:y2, x1:x2].float()


@pytest.mark.parametrize(
    ('name', 'flags', 'is_flipped'),
    [
        ('arrow', ['--epochs', 30], False),
        ('arrow', ['--epochs', 1, '--flip'], True),
        ('Dog', ['--epochs', 1], True),
        ('dog', ['--epochs', 1, '--no-flip'], False),
    ],
)
def test_objects_keep_their_hue_and_direction_and_vary_in_size(cli, name, flags, is_flipped):
    crops = list(training_crops(cli, name, *flags))
    sides = {tuple(crop[..., x].mean(1).argmax().item() for x in (2, -3)) for crop in crops}
    assert sides == ({(2, 1), (1, 2)} if is_flipped else {(2, 1)})
    low, high = np.percentile([crop.shape[1] for crop in crops], [5, 95])
    assert low < 0.8 * 32 and high > 1.25 * 32


@pytest.mark.parametrize('seed', range(30))
def test_boxes_masks_and_pixels_move_together(seed):
    np.random.seed(seed)
    width, height = np.random.randint(120, 400, 2)
    image, masks = np.zeros((height, width, 3), np.uint8), np.zeros((3, height, width), np.uint8)
    corners = np.random.rand(3, 2) * (width - 40, height - 40)
    boxes = np.hstack([corners, corners + np.random.uniform(20, 40, (3, 2))]).astype(int)
    for label, (x1, y1, x2, y2) in enumerate(boxes):
        image[y1:y2, x1:x2, label], masks[label, y1:y2, x1:x2] = 255, 1
    sample = EViTScaleJitter((256, 192), (0.65, 1.4))(
        dict(
            img=image,
            gt_bboxes=HorizontalBoxes(boxes, dtype=torch.float32),
            gt_bboxes_labels=np.arange(3),
            gt_ignore_flags=np.zeros(3, bool),
            gt_masks=BitmapMasks(masks, height, width),
        )
    )
    assert sample['img'].shape[:2] == sample['img_shape']
    assert max(sample['img_shape']) <= 256 and min(sample['img_shape']) <= 192
    assert len(sample['gt_bboxes']) >= 1
    parts = sample['gt_bboxes'].numpy(), sample['gt_bboxes_labels'], sample['gt_masks'].masks
    for box, label, mask in zip(*parts, strict=True):
        for pixels in (mask, sample['img'][..., label] > 127):
            rows, columns = pixels.nonzero()
            extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            assert extent == pytest.approx(box, abs=1.5)


@pytest.mark.parametrize('seed', range(10))
def test_every_box_gets_an_anchor_and_no_other_assignment_changes(seed):
    torch.manual_seed(seed)
    strides = [8, 16, 32]
    generator = AnchorGenerator(strides, [1.0], scales=[5])
    levels = generator.grid_priors([(256 // s, 512 // s) for s in strides], device='cpu')
    sizes = torch.tensor([[160, 3], [3, 100], [4, 4], [60, 60], [60, 60], [400, 4]])
    corners = torch.rand(6, 2) * (torch.tensor([512, 256]) - sizes)
    corners[4] = corners[3]
    truth = InstanceData(bboxes=torch.cat([corners, corners + sizes], 1), labels=torch.arange(6))
    arguments = InstanceData(priors=torch.cat(levels)), [len(each) for each in levels], truth
    stock, ours = ATSSAssigner(9).assign(*arguments), EViTATSSAssigner(9, 3.2).assign(*arguments)
    assert set(stock.gt_inds.tolist()) < set(ours.gt_inds.tolist()) == set(range(7))
    assert ours.labels.equal(ours.gt_inds - 1)
    added = (ours.gt_inds != stock.gt_inds).nonzero().flatten()
    assert not stock.gt_inds[added].any()
    for index in added:
        anchor, box = torch.cat(levels)[index], truth.bboxes[ours.labels[index]]
        center, stride = (anchor[:2] + anchor[2:]) / 2, (anchor[2] - anchor[0]) / 5
        assert (box[:2] - stride / 2 <= center).all() and (center <= box[2:] + stride / 2).all()


@pytest.mark.parametrize('detector', ['gfl', 'retinanet', 'mask_rcnn'])
def test_a_wire_between_two_rows_of_anchors_is_a_positive(cli, detector):
    examples.write('d/classes.txt', 'wire')
    for split in ('train', 'val'):
        examples.write(f'd/{split}/a.txt', '0 .1 .1 .9 .1 .9 .9')
        examples.write_image(f'd/{split}/a.png')
    cli('new-config', '--train', 'd', '--out', 'c.py', '--detector', detector, '--epochs', 1)
    model = build_model(load_config('c.py'))
    head = getattr(model, 'rpn_head', None) or model.bbox_head
    sizes = [(-(-192 // s), -(-256 // s)) for s, _ in head.prior_generator.strides]
    levels = head.prior_generator.grid_priors(sizes, device='cpu')
    wire = InstanceData(bboxes=torch.tensor([[20, 16.5, 180, 19.5]]), labels=torch.tensor([0]))
    counts = dict(num_level_priors=[len(each) for each in levels]) if detector == 'gfl' else {}
    anchors = InstanceData(priors=torch.cat(levels))
    assert (head.assigner.assign(anchors, gt_instances=wire, **counts).gt_inds == 1).any()
