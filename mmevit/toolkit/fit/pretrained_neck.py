"""Start the FPN of another detector from that of the pretrained detector."""

from typing import Any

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
        own = neck.state_dict()
        loaded: dict[str, Any] = {}
        for key, value in own.items():
            name, level, rest = key.split('.', 2)
            if int(level) >= shift:
                loaded[key] = state.get(f'neck.{name}.{int(level) - shift}.{rest}')
                if loaded[key] is None or loaded[key].shape != value.shape:
                    return
        neck.load_state_dict(own | loaded)
