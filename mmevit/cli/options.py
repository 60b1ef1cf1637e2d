"""Flags that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config, DictAction
from mmengine.device import get_device
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from ..config import load_config
from ..data.locations import set_data_root


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'must be a positive integer, not {text!r}')
    return int(text)


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f'must be from 0 to 1, not {text!r}')
    return float(text)


def device(text: str) -> str:
    try:
        torch.empty(0, device=text)
    except (AssertionError, RuntimeError):
        raise ArgumentTypeError(f'this machine has no {text!r}; see `mmevit env`') from None
    return text


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument('--device', type=device, default=get_device(), help='default: %(default)s')


def add_image_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--exif',
        choices=['apply', 'ignore'],
        help='read turned photographs upright, or as they are stored',
    )
    parser.add_argument(
        '--bit-depth', type=positive, metavar='N', help='bits of a 16-bit image that hold data'
    )


def image_options(args: Namespace) -> dict[str, Any]:
    return {key: value for key in ('exif', 'bit_depth') if (value := getattr(args, key))}


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument('config', help='config file, or the name of a shipped config')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help='override config entries, as in train_dataloader.batch_size=4 or key="[a,b]"',
    )


def add_run_options(parser: ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument('--work-dir', help='folder for the output (default: work_dirs/CONFIG)')
    parser.add_argument('--data-root', metavar='DIR', help='redirect every loader and evaluator')
    parser.add_argument(
        '--amp',
        action='store_true',
        help='mixed precision: bf16 where the device has it, else fp16',
    )
    parser.add_argument('--compile', action='store_true', help='compile the backbone')
    parser.add_argument(
        '--launcher',
        choices=['none', 'pytorch', 'slurm', 'mpi'],
        default='none',
        help='what started the processes of a distributed run',
    )
    parser.add_argument(
        '--local_rank', '--local-rank', type=int, default=0, help='set by launchers'
    )


def run_config(args: Namespace) -> Config:
    """The config with the flags of `add_run_options` applied."""
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    cfg = load_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get('work_dir') or f'work_dirs/{Path(cfg.filename).stem}'
    if args.compile:
        cfg.compile = cfg.get('compile') or True
    if args.data_root:
        set_data_root(cfg, args.data_root)
    return cfg


def build_runner(cfg: Config) -> Runner:
    if cfg.setdefault('runner_type', 'EViTRunner') != 'EViTRunner' and cfg.get('resume') == 'auto':
        cfg.resume, cfg.load_from = True, None  # how other runners spell it
    return RUNNERS.build(cfg)
