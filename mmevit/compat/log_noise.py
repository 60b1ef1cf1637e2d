"""Messages of mmengine 0.10 that bury or contradict what a run has to say."""

import logging

NOISE = (
    'paramwise_options --',  # up to three lines for each tensor
    'Resumed iteration number is not divisible',  # our loops save only after a step
    '"FileClient" will be deprecated',  # mmengine's own use of it
    '"HardDiskBackend" is the alias',
    'The prefix is not set in metric class IoUMetric',  # mmseg's own choice
)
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
    return not str(record.msg).startswith(NOISE)
