"""EViT's names in `mmpretrain.list_models` and `get_model`."""

from mmengine.config import Config
from mmpretrain.apis import ModelHub
from modelindex.models.Model import Model

from ..config.names import config_path
from ..models.variants import BY_NAME, Variant
from .pretrained import MEAN, PREFIX, STD


def register_models() -> None:
    """Each names its weights, also where we have none: mmpretrain would only warn of that."""
    for variant in BY_NAME.values():
        backbone = variant.name.lower()
        classifier = f'{backbone.replace("-", "_")}_in1k'
        configs = {backbone: _feature_extractor(variant), classifier: config_path(classifier)}
        for name, config in configs.items():
            entry = Model(name, config=config, weights=PREFIX + name)
            # The public way to fill this table parses a file at every import.
            ModelHub._models_dict.setdefault(name, entry)  # noqa: SLF001


def _feature_extractor(variant: Variant) -> Config:
    backbone = dict(type=variant.network, arch=variant.arch)
    preprocessor = dict(mean=list(MEAN), std=list(STD), to_rgb=True)
    model = dict(type='ImageClassifier', backbone=backbone, data_preprocessor=preprocessor)
    return Config(dict(model=model))
