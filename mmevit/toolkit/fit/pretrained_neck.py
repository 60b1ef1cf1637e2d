"""Start the FPN of another detector from that of the pretrained detector."""

from mmdet.models.necks import FPN

from ...checkpoints.weights import read_weights


class EViTPretrainedNeck:
    """An entry of an FPN's `init_cfg`. It matches the levels by their stride.

    mmengine's `Pretrained` matches layers by name, and Mask R-CNN's FPN starts one level earlier
    than the pretrained one. That first level keeps its random weights. So does the whole of an FPN
    whose widths a child config has changed, as a backbone with `pretrained='auto'` does.

    Args:
        checkpoint: A detector whose FPN has the same width and ends at the same backbone stage.
    """

    def __init__(self, checkpoint: str) -> None:
        self.checkpoint = checkpoint

    def __call__(self, neck: FPN) -> None:
        state = read_weights(self.checkpoint).state
        levels = {key.split('.')[2] for key in state if key.startswith('neck.lateral_convs.')}
        shift = len(neck.lateral_convs) - len(levels)
        weights = {}
        for name in ('lateral_convs', 'fpn_convs'):
            for level, layer in enumerate(getattr(neck, name)[shift:]):
                for key in layer.state_dict():
                    weights[f'{name}.{level + shift}.{key}'] = state.get(
                        f'neck.{name}.{level}.{key}'
                    )
        own = neck.state_dict()
        if all(
            value is not None and key in own and value.shape == own[key].shape
            for key, value in weights.items()
        ):
            neck.load_state_dict(own | weights)
