"""iNaturalist 2018 and 2019, from the challenges' JSON files."""

import os
from typing import Any

from mmpretrain.datasets import BaseDataset

from ...coco.files import read_json
from ...utils.errors import InputError


class EViTINaturalist(BaseDataset):
    """Takes `data_root`, and an `ann_file` such as train2018.json. Labels follow category ids."""

    def load_data_list(self) -> list[dict[str, Any]]:
        content = read_json(self.ann_file)
        try:
            categories = sorted(content['categories'], key=lambda category: category['id'])
            labels = {category['id']: label for label, category in enumerate(categories)}
            files = {image['id']: image['file_name'] for image in content['images']}
            names = tuple(str(category['name']) for category in categories)
            self._metainfo.setdefault('classes', names)
            return [
                dict(
                    img_path=os.path.join(self.img_prefix, files[annotation['image_id']]),
                    gt_label=labels[annotation['category_id']],
                )
                for annotation in content['annotations']
            ]
        except (KeyError, TypeError) as error:
            raise InputError(
                f'{self.ann_file} is not a labelled iNaturalist file: it lacks the field or id '
                f'{error}. Use the official train or val JSON; the test file has no labels.'
            ) from None
