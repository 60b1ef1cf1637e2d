"""Find a config's datasets, change their root, and check that their files exist."""

import os
from collections.abc import Iterator
from pathlib import Path

from mmengine.config import Config, ConfigDict

from ..utils.errors import InputError
from .expected_folders import folder_help, needed_paths

SPLITS = ('train', 'val', 'test')


def datasets(cfg: Config, split: str) -> Iterator[ConfigDict]:
    """Yield the dataset configs of a split, also from inside any RepeatDataset or ConcatDataset."""

    def leaves(node: ConfigDict) -> Iterator[ConfigDict]:
        if 'dataset' in node:
            yield from leaves(node['dataset'])
        elif 'datasets' in node:
            for child in node['datasets']:
                yield from leaves(child)
        else:
            yield node

    if loader := cfg.get(f'{split}_dataloader'):
        yield from leaves(loader)


def metrics(cfg: Config, split: str) -> list[ConfigDict]:
    evaluator = cfg.get(f'{split}_evaluator') or []
    if isinstance(evaluator, dict):
        evaluator = evaluator.get('metrics', evaluator)
    return [evaluator] if isinstance(evaluator, dict) else list(evaluator)


def set_data_root(cfg: Config, root: str) -> None:
    """Point every loader and evaluator at `root`."""
    root = os.path.expanduser(root)
    for split in SPLITS:
        old_roots = [dataset.get('data_root') or '' for dataset in datasets(cfg, split)]
        for dataset, old_root in zip(datasets(cfg, split), old_roots, strict=True):
            for owner, key in _path_fields(dataset):
                if os.path.isabs(owner[key]):
                    owner[key] = _moved(owner[key], [old_root], root)
            dataset.data_root = root
        for metric in metrics(cfg, split):
            if metric.get('ann_file'):
                metric.ann_file = _moved(metric.ann_file, old_roots, root)
    if 'data_root' in cfg:
        cfg.data_root = root


def _moved(path: str, old_roots: list[str], root: str) -> str:
    file = Path(path).absolute()
    for old_root in [*old_roots, root]:
        folder = Path(old_root).absolute()
        if file.is_relative_to(folder):
            return os.path.abspath(root / file.relative_to(folder))
    raise InputError(
        f"--data-root cannot redirect {path}, which is not under the config's data_root. "
        'Make that path relative to data_root, or set the paths in the config and drop the flag.'
    )


def _path_fields(dataset: ConfigDict) -> list[tuple[dict, str]]:
    fields = [(dataset, 'ann_file'), (dataset, 'data_prefix')]
    prefix = dataset.get('data_prefix')
    if isinstance(prefix, dict):
        fields += [(prefix, key) for key in prefix]
    return [(owner, key) for owner, key in fields if isinstance(owner.get(key), str)]


def data_sources(cfg: Config, split: str) -> list[str]:
    """Return the annotation file of each dataset, or its folder if it has none."""
    sources = []
    for dataset in datasets(cfg, split):
        paths = [owner[key] for owner, key in _path_fields(dataset) if owner[key]]
        root = dataset.get('data_root') or ''
        sources += [os.path.join(root, path) for path in dataset.get('inputs') or paths[:1] or ['']]
    return sources


def check_data_exists(cfg: Config, split: str) -> None:
    for dataset in datasets(cfg, split):
        if dataset.get('backend_args'):
            return  # not on this file system
        root = dataset.get('data_root') or ''
        paths = [os.path.join(root, owner[key]) for owner, key in _path_fields(dataset)]
        paths += [os.path.join(root, path) for path in needed_paths(dataset)]
        paths += [os.path.join(root, path) for path in dataset.get('inputs', ())]
        paths += [metric.ann_file for metric in metrics(cfg, split) if metric.get('ann_file')]
        for path in paths or [root]:
            if path and '://' not in path and not os.path.exists(os.path.expanduser(path)):
                raise InputError(
                    f'The {split} data is missing: {os.path.abspath(path)} does not exist.\n'
                    f'{folder_help(dataset)}'
                    'If the data is elsewhere, pass --data-root DIR or correct the config.'
                )
