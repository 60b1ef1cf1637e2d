"""A frozen vision transformer, whose patch features a student learns to predict."""

import inspect
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...utils.errors import InputError, first_few

SUITABLE = 'Give a plain vision transformer, such as facebook/dinov2-small.'


class Teacher:
    """A frozen ViT. It is not an `nn.Module`, so it stays out of checkpoints, optimizers and DDP.

    Args:
        name: A model's name on the Hugging Face Hub, or a folder that holds one.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.network, processor = _fetch(name)
        config = self.network.config
        patch_size = getattr(config, 'patch_size', None)
        if not isinstance(patch_size, int) or not hasattr(config, 'hidden_size'):
            raise InputError(f'The teacher {name} gives no patch features. {SUITABLE}')
        self.patch_size = patch_size
        self.width: int = config.hidden_size
        # A class token, then registers, or DeiT's distillation token.
        distillation_tokens = 1 if config.model_type == 'deit' else 0
        self.leading = 1 + getattr(config, 'num_register_tokens', distillation_tokens)
        self.mean, self.std = _normalization(name, processor)
        takes = inspect.signature(self.network.forward).parameters
        can_resize = 'interpolate_pos_encoding' in takes or config.model_type == 'clip_vision_model'
        self.options = {'interpolate_pos_encoding': True} if can_resize else {}
        try:
            self(torch.zeros(1, 3, 64, 64), (4, 4))
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f'The teacher {name} does not fit: {error} {SUITABLE}') from None

    def __call__(self, rgb: Tensor, grid: tuple[int, int]) -> Tensor:
        return self.features(rgb, grid)[0]

    @torch.no_grad()
    def features(
        self, rgb: Tensor, grid: tuple[int, int], depths: Sequence[float] = ()
    ) -> list[Tensor]:
        """Return patch features (B, *grid, width) for images with values from 0 to 1.

        The last layer's come first, then those after each fraction of the layers in `depths`.
        """
        size = (grid[0] * self.patch_size, grid[1] * self.patch_size)
        pixels = F.interpolate(rgb, size, mode='bilinear')
        pixels = (pixels - self.mean.to(pixels)) / self.std.to(pixels)
        output = self.network.to(rgb.device)(pixels, output_hidden_states=True, **self.options)
        if 'ids_restore' in output:  # an MAE, which hides and shuffles them
            raise ValueError('It does not give one token for each patch, in their order.')
        layers = output.hidden_states  # the embedding, then each layer's output
        inner = [layers[round(depth * (len(layers) - 1))] for depth in depths]
        return [self._patches(tokens, grid) for tokens in (output.last_hidden_state, *inner)]

    def _patches(self, tokens: Tensor, grid: tuple[int, int]) -> Tensor:
        leading = tokens.shape[1] - grid[0] * grid[1]
        if leading not in (0, self.leading):
            raise ValueError('It does not give one token for each patch.')
        return F.layer_norm(tokens[:, leading:].float(), (self.width,)).unflatten(1, grid)


def check_transformers() -> None:
    if not find_spec('transformers'):
        raise InputError('Distillation needs transformers. Run `pip install transformers`.')


def _fetch(name: str) -> tuple[Any, dict[str, Any]]:
    check_transformers()
    from transformers import AutoModel, ImageProcessingMixin  # slow to import

    try:
        network, report = AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        processor, _ = ImageProcessingMixin.get_image_processor_dict(name)
    except Exception as error:  # the hub, the cache and the files each have their own errors
        cause = str(error).strip().partition('\n')[0]
        raise InputError(
            f'Cannot load the teacher {name}: {cause} Check the name and the connection, or give '
            'a folder with its config.json, preprocessor_config.json and model.safetensors.'
        ) from None
    if missing := [key for key in report['missing_keys'] if 'pooler' not in key]:
        raise InputError(f'The teacher {name} lacks {first_few(missing)}. Download it again.')
    return getattr(network, 'vision_model', network).float().eval(), processor


def _normalization(name: str, processor: dict[str, Any]) -> tuple[Tensor, Tensor]:
    if not processor.get('do_normalize', True):
        return torch.zeros(1, 1, 1), torch.ones(1, 1, 1)
    if not processor.get('image_mean') or not processor.get('image_std'):
        raise InputError(
            f'The teacher {name} does not state its normalization. '
            'Add image_mean and image_std to its preprocessor_config.json.'
        )
    mean, std = (torch.tensor(processor[key]) for key in ('image_mean', 'image_std'))
    return mean.view(-1, 1, 1), std.view(-1, 1, 1)
