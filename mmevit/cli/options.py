"""Flags that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError

from mmengine.config import DictAction

from ..accelerate.device import choose_device
from ..api.runs import LAUNCHERS
from ..config.writing import DETECTORS
from ..models.variants import BY_NAME
from ..utils.errors import InputError

LABELS = "a COCO file, a folder of labels, or a text file that lists a split's pictures"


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
        return choose_device(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument('--device', type=device, help='such as cpu or cuda:1 (default: the best)')


def add_variant(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        '--variant',
        type=str.lower,
        choices=list(BY_NAME),
        metavar='NAME',
        help=f'one of {", ".join(BY_NAME)} (default: {default})',
    )


def add_image_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--exif',
        choices=['apply', 'ignore'],
        help='read turned photographs upright, or as they are stored',
    )
    add_bit_depth(parser)


def add_bit_depth(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--bit-depth', type=positive, metavar='N', help='bits of a 16-bit image that hold data'
    )


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument('config', help='config file, or a name from `mmevit configs`')
    add_cfg_options(parser)


def add_cfg_options(parser: ArgumentParser) -> None:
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
    add_launcher(parser)


def add_launcher(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--launcher',
        choices=['none', *LAUNCHERS],
        default='none',
        help='what started the processes of a distributed run',
    )
    parser.add_argument(
        '--local_rank', '--local-rank', type=int, default=0, help='set by launchers'
    )


def add_recipe(parser: ArgumentParser) -> None:
    parser.add_argument('--detector', choices=DETECTORS, default='retinanet')
    parser.add_argument('--pretrained', metavar='FILE', help='weights to start the backbone from')
    add_variant(parser, default='that of --pretrained, or tiny')
    parser.add_argument(
        '--size',
        nargs=2,
        type=positive,
        metavar=('LONG', 'SHORT'),
        help="sides to fit the images into (default: the data's own, up to 1333 800)",
    )
    parser.add_argument('--epochs', type=positive, help="default: suited to the data's size")
    parser.add_argument('--light', action='store_true', help='a narrow head, for small machines')
