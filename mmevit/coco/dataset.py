"""mmdet's CocoDataset, with checked and repaired annotations and images."""

from collections import defaultdict
from typing import Any

from mmdet.datasets import CocoDataset
from mmdet.registry import DATASETS
from mmengine import dist, fileio

from ..utils.console import inform, warn
from ..utils.errors import InputError, first_few
from .annotations import Annotations, Record
from .files import no_garbage_collection
from .images import ImageReader
from .labelled_images import check_images, image_problems, reader_for, refuse_images
from .loading import LoadLabelledImage, replace_step
from .options import ImageOptions
from .paths import locate_images
from .records import read_coco


@DATASETS.register_module(force=True)  # replaces the stand-in that plugin.py registers
class EViTCocoDataset(CocoDataset):
    """Takes the arguments of CocoDataset, and the `exif` and `bit_depth` of `ImageReader`."""

    def __init__(
        self, *args: Any, exif: str = 'auto', bit_depth: int | None = None, **options: Any
    ) -> None:
        self.reader = ImageReader(exif, bit_depth)
        self._checks_while_loading = True  # until `check_images` has decoded every image
        super().__init__(*args, **options)

    @property
    def pipeline(self) -> Any:
        return self._pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._replace_steps()  # also in a pipeline that a hook switches to later

    def _replace_steps(self) -> None:
        if hasattr(self.pipeline, 'transforms'):
            self.pipeline.transforms = [
                replace_step(step, self.reader, self._checks_while_loading)
                for step in self.pipeline.transforms
            ]

    @property
    def is_local(self) -> bool:
        return not self.backend_args and '://' not in self.data_prefix['img']

    def load_data_list(self) -> list[Record]:
        with no_garbage_collection():
            with fileio.get_local_path(self.ann_file, self.backend_args) as path:
                labels = read_coco(path)
            labels.report()
            self.is_all_of_coco = labels.is_official and len(labels.images) > 100_000
            self._prepare_images(labels)
            samples = self._samples(labels)
        if any(getattr(step, 'with_mask', False) for step in self.pipeline.transforms):
            self._check_masks(samples)
        return samples

    def _prepare_images(self, labels: Annotations) -> None:
        self.reader = reader_for(labels, ImageOptions(self.reader.exif, self.reader.bit_depth))
        self._replace_steps()
        if self.is_local:
            locate_images(labels, self.data_prefix['img'])
        unsized = [image for image in labels.images.values() if not image['width']]
        check_images(labels.path, unsized, self.data_prefix['img'], self.reader.read_header)

    def _samples(self, labels: Annotations) -> list[Record]:
        classes = self.metainfo['classes']
        if isinstance(classes, str):
            raise InputError(f'metainfo.classes is one string. Write a tuple: ({classes!r},).')
        self.cat2label = labels.cat2label(classes)
        self.cat_ids = list(self.cat2label)
        # Checkpoints keep the metainfo, so that predictions can use the file's own ids.
        metainfo = self._metainfo
        metainfo['category_ids'] = [c and c['id'] for c in labels.match_classes(classes)]
        palette = metainfo.get('palette')
        if isinstance(palette, list) and len(palette) < len(classes):
            metainfo['palette'] = 'random'

        self.cat_img_map = defaultdict(list)
        by_image = defaultdict(list)
        for annotation in labels.annotations:
            image = labels.images[annotation['image_id']]
            self.cat_img_map[annotation['category_id']].append(image['id'])
            by_image[annotation['image_id']].append(annotation)
        return [
            self.parse_data_info(
                {'raw_img_info': image | {'img_id': image['id']}, 'raw_ann_info': by_image[key]}
            )
            for key, image in labels.images.items()
        ]

    def _check_masks(self, samples: list[Record]) -> None:
        bare = [s['img_path'] for s in samples for i in s['instances'] if 'mask' not in i]
        if bare:
            raise InputError(
                f'{self.ann_file} has {len(bare)} annotation(s) with no segmentation, in '
                f'{first_few(dict.fromkeys(bare))}, but the config trains or scores masks. '
                'Label the masks, or use a RetinaNet config.'
            )

    def filter_data(self) -> list[Record]:
        samples = super().filter_data()
        if not samples:
            raise InputError(
                f'{self.ann_file} has no image left to train on: none has a label of the '
                f"config's classes and passes filter_cfg={self.filter_cfg}. Check both."
            )
        if not self.test_mode:
            self._report_left_out(samples)
            flags = [instance['ignore_flag'] for s in samples for instance in s['instances']]
            if flags and all(flags):
                raise InputError(
                    f'Every label in {self.ann_file} is a crowd, which is neither trained on '
                    'nor scored. Set iscrowd to 0 on single objects.'
                )
        return samples

    def _report_left_out(self, kept: list[Record]) -> None:
        if not (left_out := len(self.data_list) - len(kept)):
            return
        min_size = self.filter_cfg.get('min_size', 0)
        small = sum(min(s['width'], s['height']) < min_size for s in self.data_list)
        reasons = {
            f'with a side under {min_size} pixels (filter_cfg.min_size)': small,
            'with no labels (filter_cfg.filter_empty_gt)': left_out - small,
        }
        listed = ' and '.join(f'{count} {reason}' for reason, count in reasons.items() if count)
        message = f'Training leaves out {left_out} of {len(self.data_list)} images: {listed}.'
        if left_out > len(self.data_list) / 10:
            warn(message)
        else:
            inform(message)

    def check_images(self) -> None:
        """Refuse images that are missing, damaged or of the wrong size. The ranks share the work.

        Decoding all of COCO would take minutes, so its images get that check as they are loaded.
        """
        if not self.is_local or LoadLabelledImage not in map(type, self.pipeline.transforms):
            return
        check_image = self.reader.read_header if self.is_all_of_coco else self.reader.check

        def check(index: int) -> None:
            sample = self.get_data_info(index)
            check_image(sample['img_path'], (sample['width'], sample['height']))

        indices = range(dist.get_rank(), len(self), dist.get_world_size())
        found = dist.all_gather_object(image_problems(indices, check, 'Checking images'))
        refuse_images(self.ann_file, [problem for problems in found for problem in problems])
        self._checks_while_loading = self.is_all_of_coco
        self._replace_steps()
