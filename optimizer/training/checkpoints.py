"""A run's state on disk, so that it can be stopped and taken up again."""

from dataclasses import dataclass
from pathlib import Path

import torch

from ..errors import BadInput
from .loop import Trainer


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str  # names the model, the ground and the options; only the same run resumes

    def save(self, trainer: Trainer) -> None:
        partial = self.path.with_name(f"{self.path.name}.partial")
        torch.save({"run": self.run, "trainer": trainer.state()}, partial)
        partial.replace(self.path)

    def resume(self, trainer: Trainer) -> None:
        if not self.path.exists():
            return
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
            if same_run := saved["run"] == self.run:
                trainer.resume(saved["trainer"])
        except Exception as error:  # a damaged archive fails in many ways
            raise BadInput(f"{self.path}: the checkpoint is damaged; delete it to start afresh") from error
        if not same_run:
            raise BadInput(
                f"{self.path}: the checkpoint is of a run with other inputs or options; delete it, or repeat them"
            )
