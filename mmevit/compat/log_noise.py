"""Messages of mmengine 0.10 that are repetitive, or untrue under mmevit's runner."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

NOISE = (
    'paramwise_options --',  # up to three lines for each tensor
    'Resumed iteration number is not divisible',  # our loops save only after a step
    'Gradient accumulative may slightly decrease',  # the statistics are as on more GPUs
    '"FileClient" will be deprecated',  # mmengine's own use of it
    '"HardDiskBackend" is the alias',
    'The prefix is not set in metric class IoUMetric',  # mmseg's own choice
)
# The runner's optimizer skips no tensor. Only the one that a resume builds to read old state does.
FROZEN = 'is skipped since its requires_grad=False'
DETAIL = (  # for the log file alone
    '\n' + '-' * 60 + '\nSystem environment',
    'Config:\n',
    'Hooks will be executed',
    'Distributed training is not used',
    'Checkpoints will be saved',
    'Saving checkpoint at',
    'Exp name:',
    'Loads checkpoint by',
)


def is_detail(record: logging.LogRecord) -> bool:
    return str(record.msg).startswith(DETAIL)


def is_worth_logging(record: logging.LogRecord) -> bool:
    message = str(record.msg)
    return not message.startswith(NOISE) and not message.endswith(FROZEN)


@contextmanager
def without_mmdets_own_deprecations() -> Iterator[None]:
    """mmdet 3.3's GFL head reads an attribute that mmdet has deprecated."""
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'DeprecationWarning: `num_anchors`')
        yield
