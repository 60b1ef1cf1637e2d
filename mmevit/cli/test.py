"""Evaluate a checkpoint."""

import os
from argparse import ArgumentParser, Namespace

from mmdet.evaluation import DumpDetResults
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.evaluator import DumpResults

from ..config import is_classifier
from ..data.locations import datasets, metrics
from ..engine.tta import enable_tta
from ..errors import InputError
from ..hardware import warn_if_bf16_is_emulated
from .options import add_run_options, build_runner, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_run_options(parser)
    parser.add_argument('checkpoint', help='checkpoint file')
    parser.add_argument('--out', metavar='FILE.pkl', help='save the predictions as a pickle')
    parser.add_argument(
        '--coco-results',
        metavar='PREFIX',
        help='write PREFIX.bbox.json, and PREFIX.segm.json for masks; needs no labels',
    )
    parser.add_argument('--annotations', metavar='FILE', help='test on this COCO file instead')
    parser.add_argument('--images', metavar='DIR', help='read the images from this folder instead')
    parser.add_argument('--show', action='store_true', help='show the predictions in a window')
    parser.add_argument('--show-dir', metavar='DIR', help='save pictures of the predictions')
    parser.add_argument('--wait-time', type=float, default=2, help='seconds to show each picture')
    parser.add_argument('--tta', action='store_true', help='use test-time augmentation')


def run(args: Namespace) -> None:
    if args.out and not args.out.endswith(('.pkl', '.pickle')):
        raise InputError(f'--out writes a pickle, so {args.out} must end in .pkl.')
    cfg = run_config(args)
    cfg.load_from, cfg.resume = args.checkpoint, False
    _apply_coco_options(cfg, args)
    if args.show or args.show_dir:
        _enable_pictures(cfg, args)
    if args.amp:
        cfg.test_cfg.fp16 = True
    if args.tta:
        enable_tta(cfg)
    runner = build_runner(cfg)
    if args.amp:
        warn_if_bf16_is_emulated(get_device())
    if args.out:
        dump = DumpResults if is_classifier(cfg) else DumpDetResults
        runner.test_evaluator.metrics.append(dump(out_file_path=args.out))
    runner.test()


def _apply_coco_options(cfg: Config, args: Namespace) -> None:
    if is_classifier(cfg) and (args.coco_results or args.annotations or args.images):
        raise InputError('--coco-results, --annotations and --images are for detectors only.')
    for dataset in datasets(cfg, 'test'):
        if args.annotations:
            dataset.ann_file = os.path.abspath(args.annotations)
        if args.images:
            dataset.data_prefix = dict(img=os.path.abspath(args.images))
    for metric in metrics(cfg, 'test'):
        if args.annotations:
            metric.ann_file = os.path.abspath(args.annotations)
        if args.coco_results:
            metric.outfile_prefix = args.coco_results


def _enable_pictures(cfg: Config, args: Namespace) -> None:
    if is_classifier(cfg):
        hook = dict(type='VisualizationHook', enable=True, out_dir=args.show_dir, interval=1)
    else:
        hook = dict(type='DetVisualizationHook', draw=True, test_out_dir=args.show_dir)
    hook.update(show=args.show, wait_time=args.wait_time)
    cfg.merge_from_dict({'default_hooks.visualization': hook})
