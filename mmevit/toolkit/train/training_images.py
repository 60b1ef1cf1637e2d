"""Record in each checkpoint the images that it was trained on, so that no score uses them."""

from typing import Any

from mmengine import dist
from mmengine.hooks import Hook

from ...checkpoints.weights import read_weights
from ...coco.dataset import EViTCocoDataset
from ...engine.preflight import leaf_datasets
from ...models.base import EViTBase
from ..datasets.hashes import NO_IMAGES, TrainingImages


class TrainingImagesHook(Hook):
    """Collects the hashes of the training data, and those that the starting weights record."""

    def __init__(self) -> None:
        self.trained_on = NO_IMAGES

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        self.trained_on |= TrainingImages.from_metadata(
            checkpoint.get('meta', {}).get('mmevit', {})
        )

    def before_train(self, runner: Any) -> None:
        for module in runner.model.modules():
            if isinstance(module, EViTBase) and module.is_loaded and module.pretrained_file:
                weights = read_weights(module.pretrained_file)
                self.trained_on |= TrainingImages.from_metadata(weights.record)
        paths = [
            dataset.get_data_info(index)['img_path']
            for dataset in leaf_datasets(runner.train_dataloader.dataset)
            # COCO's own splits are known to be disjoint, and would take minutes and megabytes.
            if isinstance(dataset, EViTCocoDataset)
            and dataset.is_local
            and not dataset.is_all_of_coco
            for index in range(runner.rank, len(dataset), runner.world_size)
        ]
        for part in dist.all_gather_object(TrainingImages.of(paths)):
            self.trained_on |= part

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        if self.trained_on:
            checkpoint['meta'].setdefault('mmevit', {}).update(self.trained_on.metadata())
