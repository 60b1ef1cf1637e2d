"""What EViTRunner needs of the private parts of mmengine 0.10's runner and checkpoint hook."""

from typing import Any

from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from .checkpoints import restricted_loading


class OpenRunner(Runner):
    """Gives public names to what a subclass needs."""

    _has_loaded: bool
    _resume: bool | str

    @property
    def asked_start(self) -> tuple[str | None, bool | str]:
        """The arguments `load_from` and `resume`."""
        return self._load_from, self._resume

    @property
    def has_loaded(self) -> bool:
        return self._has_loaded

    def announce_checkpoint(self, checkpoint: dict[str, Any], is_resumed: bool) -> None:
        """Show hooks the checkpoint that is about to be loaded. They may change it."""
        self._resume = is_resumed  # the EMA hook reads this
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)

    def mark_loaded(self) -> None:
        self._has_loaded = True

    def built_dataset(self, is_training: bool) -> Any:
        """None if its loop is not built yet."""
        loop = self._train_loop if is_training else self._test_loop
        return loop.dataloader.dataset if hasattr(loop, 'dataloader') else None

    def set_timestamp(self, timestamp: str) -> None:
        self._timestamp = timestamp

    def set_seed(self, seed: int) -> None:
        self._randomness_cfg['seed'] = seed
        self.set_randomness(**self._randomness_cfg)

    def _init_model_weights(self) -> None:
        with restricted_loading():  # any part's `init_cfg` may name a file
            super()._init_model_weights()

    def compile_model(self) -> None:
        """Called once the weights are loaded, in place of compiling the whole step."""
        raise NotImplementedError

    def _maybe_compile(self, target: str) -> None:
        self.compile_model()


class OpenCheckpointHook(CheckpointHook):
    """Leaves saving an epoch, and deleting any file, to its subclass."""

    last_ckpt: str | None

    def save_epoch(self, runner: Any) -> None:
        raise NotImplementedError

    def after_new_best(self, runner: Any, metric: str, path: str) -> None:
        raise NotImplementedError

    def _save_checkpoint(self, runner: Any) -> None:
        self.save_epoch(runner)

    def _save_best_checkpoint(self, runner: Any, metrics: dict) -> None:
        if not self.save_best:
            return
        # Shown no old paths, mmengine neither deletes the old best first nor saves the epoch again.
        old, last_ckpt = self._best_paths(), self.last_ckpt
        self._set_best_paths(dict.fromkeys(old))
        self.last_ckpt = None
        try:
            super()._save_best_checkpoint(runner, metrics)
        finally:
            self.last_ckpt = last_ckpt
        new = self._best_paths()
        self._set_best_paths({metric: path or old.get(metric) for metric, path in new.items()})
        for metric, path in new.items():
            if path:
                self.after_new_best(runner, metric, path)

    def _best_paths(self) -> dict[str, str | None]:
        if len(self.key_indicators) == 1:
            return {self.key_indicators[0]: self.best_ckpt_path}
        return self.best_ckpt_path_dict

    def _set_best_paths(self, paths: dict[str, str | None]) -> None:
        if len(self.key_indicators) == 1:
            self.best_ckpt_path: str | None = next(iter(paths.values()))
        else:
            self.best_ckpt_path_dict: dict[str, str | None] = paths
