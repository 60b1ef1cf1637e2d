import pytest
import torch
from PIL import Image

from mmevit import EViT, EViT2024, InputError
from mmevit.toolkit.analysis.fovea_maps import fovea_maps
from tests.helpers import MINI, scrambled


@pytest.mark.parametrize('network', [EViT, EViT2024])
def test_a_map_is_one_row_of_the_attention_matrix(network):
    model, images = scrambled(network(MINI)).eval(), torch.randn(1, 3, 64, 96)
    maps = fovea_maps(model, images, stage=1, x=43, y=17)
    for name, weights in maps.items():
        fovea, seen = getattr(model.stages[1].blocks[0].bfsa, name), []
        fovea.attention_fn = lambda *args, seen=seen, kernel=fovea.attention_fn: (
            seen.extend(args) or kernel(*args)
        )
        model(images)
        heads = [x.reshape(-1, 2, 8).transpose(0, 1) for x in seen[:2]]
        matrix = (heads[0] @ heads[1].mT / 8**0.5).softmax(-1).mean(0)
        torch.testing.assert_close(weights.flatten(), matrix[2 * 12 + 5])


def test_a_stage_with_no_foveae():
    with pytest.raises(InputError, match='Stage 4 of EViT2024 has no foveae'):
        fovea_maps(EViT2024(MINI), torch.randn(1, 3, 64, 64), 3, 0, 0)


def test_command(cli, trained, shapes):
    command = ['attention', trained()[1], shapes / 'val2017/val_0001.jpg', '--out', 'a.png']
    cli(*command, '--point', 127, 127, '--stage', 1)
    with Image.open('a.png') as figure:
        assert figure.width > 500
    assert 'which is 128x128' in cli(*command, '--point', 128, 0, status=1)
