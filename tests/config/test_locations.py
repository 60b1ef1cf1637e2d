import pytest
from mmengine.config import Config

from mmevit.config.locations import set_data_root
from mmevit.utils.errors import InputError


def config(ann_file):
    sets = [
        dict(data_root='data/a/', ann_file='x.json'),
        dict(data_root='/b', ann_file='/b/y.json'),
    ]
    return Config(
        dict(
            val_dataloader=dict(dataset=dict(dataset=dict(datasets=sets))),
            val_evaluator=[dict(ann_file=ann_file), dict(type='NoFile')],
        )
    )


def test_data_root_reaches_wrapped_datasets_and_every_metric():
    cfg = config('./data/a/labels/x.json')
    set_data_root(cfg, '/new')
    assert cfg.val_dataloader.dataset.dataset.datasets == [
        dict(data_root='/new', ann_file='x.json'),
        dict(data_root='/new', ann_file='/new/y.json'),
    ]
    assert cfg.val_evaluator[0].ann_file == '/new/labels/x.json'


def test_a_path_that_cannot_follow_is_refused():
    with pytest.raises(InputError, match=r'cannot redirect data/ab/x\.json'):
        set_data_root(config('data/ab/x.json'), '/new')
