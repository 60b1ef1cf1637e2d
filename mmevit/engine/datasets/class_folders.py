"""A classification dataset with one folder of images per class."""

from pathlib import PurePath
from typing import Any

from mmpretrain.datasets import CustomDataset

from ...utils.errors import InputError


class EViTFolderDataset(CustomDataset):
    """CustomDataset without hidden files, such as `.ipynb_checkpoints` and macOS's `._a.jpg`."""

    folder_to_idx: dict[str, int]

    def is_valid_file(self, filename: str) -> bool:
        is_hidden = any(part.startswith('.') for part in PurePath(filename).parts)
        return not is_hidden and super().is_valid_file(filename)

    def load_data_list(self) -> list[dict[str, Any]]:
        if self.ann_file or not self.with_label:
            return super().load_data_list()
        named = self._metainfo.pop('classes', None)  # mmpretrain would count hidden folders
        samples = super().load_data_list()
        folders = list(self.folder_to_idx)
        visible = [name for name in folders if not name.startswith('.')]
        if named and len(named) != len(visible):
            raise InputError(
                f'{self.img_prefix} has {len(visible)} class folders, but the config names '
                f'{len(named)} classes. Make them agree.'
            )
        self._metainfo['classes'] = named or tuple(visible)
        self.folder_to_idx = {name: label for label, name in enumerate(visible)}
        return [
            sample | {'gt_label': self.folder_to_idx[folders[sample['gt_label']]]}
            for sample in samples
            if folders[sample['gt_label']] in self.folder_to_idx
        ]
