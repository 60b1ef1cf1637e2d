"""Warn where `Runner.from_cfg` ignores our `runner_type`, and with it all of our checks.

It only warns: EViTRunner refuses things that a program may rely on, such as weights that half fit.
"""

from typing import Any

from mmengine.runner import Runner

_stock_from_cfg = Runner.from_cfg.__func__


def _from_cfg(cls: type[Runner], cfg: Any) -> Runner:
    runner = _stock_from_cfg(cls, cfg)
    if cls is Runner and cfg.get('runner_type') == 'EViTRunner':
        runner.logger.warning(
            "Runner.from_cfg ignores runner_type, so this run has none of mmevit's data checks, "
            'strict loading, safe saving, exact resume or non-finite guard. Use mmevit.train(cfg) '
            "or mmevit.test, or mmengine's RUNNERS.build(cfg) for a runner that has them."
        )
    return runner


def install() -> None:
    Runner.from_cfg = classmethod(_from_cfg)
