"""Add EViT to mmpretrain's `list_models`, `get_model` and `FeatureExtractor`."""

from mmengine.config import Config
from mmpretrain.apis import ModelHub
from modelindex.models.Model import Model

from ..config.names import config_path
from ..models.variants import BY_NAME, Variant
from ..models.zoo import MEAN, PREFIX, STD


def register_models() -> None:
    """Register each variant as a bare backbone and as an ImageNet classifier."""
    for variant in BY_NAME.values():
        backbone = variant.name.lower()
        classifier = f'{backbone.replace("-", "_")}_in1k'
        configs = {backbone: _feature_extractor(variant), classifier: config_path(classifier)}
        for name, config in configs.items():
            # Weights that do not exist are then an error. Without a name, mmpretrain only warns.
            entry = Model(name, config=config, weights=PREFIX + name)
            # The public way to fill this table parses a file at every import.
            ModelHub._models_dict.setdefault(name, entry)  # noqa: SLF001


def _feature_extractor(variant: Variant) -> Config:
    backbone = dict(type=variant.network, arch=variant.arch)
    preprocessor = dict(mean=list(MEAN), std=list(STD), to_rgb=True)
    model = dict(type='ImageClassifier', backbone=backbone, data_preprocessor=preprocessor)
    pipeline = [  # with scopes, as an mmdet project's default scope would not find them
        dict(type='LoadImageFromFile'),
        dict(type='mmpretrain.ResizeEdge', scale=256, edge='short'),
        dict(type='CenterCrop', crop_size=224),
        dict(type='mmpretrain.PackInputs'),
    ]
    dataset = dict(type='CustomDataset', pipeline=pipeline)
    return Config(dict(model=model, test_dataloader=dict(dataset=dataset)))
