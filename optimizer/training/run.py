"""A training run, from files to a model file and its report."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..allocator import keep_freed_memory
from ..devices import choose_devices
from ..errors import BadInput, Refused
from ..segmentation.weights import load_for_inference, load_network, model_file, save_network, untrained
from .adaptation import Labels, Progress, adapt, recipe_for
from .checkpoints import Checkpoint
from .examples import Example
from .reading import Centrelines, LabelRasters, Picture, read_examples
from .report import report

# A run reads only as much ground as it has time to learn from, and as fits in about 6 GB.
CPU_KM2_PER_MINUTE, GPU_KM2_PER_MINUTE, LEAST_KM2, MOST_KM2 = 1, 100, 2, 300
UNTRAINED_RATE = 1.5e-3


@dataclass(frozen=True)
class Run:
    pictures: Sequence[Picture]
    labels: LabelRasters | Centrelines | None
    out: Path
    minutes: float
    model: str | Path = "default"
    teacher: str | Path | None = None
    device: str = "auto"

    @property
    def report(self) -> Path:
        return self.out.with_name(f"{self.out.name}.html")

    def train(self, progress: Progress = lambda stage, share: None) -> str:
        """Write the model and the report, and return a summary. A model that validates worse is refused."""
        if self.out.is_dir() or not self.out.parent.is_dir():
            raise BadInput(f"{self.out}: must name a file in a folder that exists")
        keep_freed_memory()
        device, _ = choose_devices(self.device)
        start = None if self.model == "untrained" else model_file(self.model)
        teaching = model_file(self.teacher) if self.teacher else None
        kind = {LabelRasters: Labels.RASTERS, Centrelines: Labels.CENTRELINES}.get(type(self.labels), Labels.NONE)
        if not (start or teaching or kind is Labels.RASTERS):
            raise BadInput("an untrained model needs label rasters or a teacher")
        network = (load_network(start) if start else untrained()).to(device)
        teacher = load_for_inference(teaching).to(device) if teaching else None
        examples = self._examples(device != "cpu", progress)
        recipe = recipe_for(network, 60 * self.minutes, device != "cpu")
        if not start:
            recipe = replace(recipe, rate=UNTRAINED_RATE)
            examples = [example for example in examples if teacher or example.known.any()]  # it cannot teach itself

        identity = hashlib.sha256(f"{recipe} {kind}".encode())
        for file in filter(None, (start, teaching)):
            identity.update(file.read_bytes())
        for example in examples:
            identity.update(example.rgb.tobytes() + example.road.tobytes())
        checkpoint = Checkpoint(self.out.with_name(f"{self.out.name}.checkpoint"), identity.hexdigest())

        outcome = adapt(network, examples, kind, teacher, recipe, checkpoint, progress)
        summary = (
            f"{outcome.steps} steps on {outcome.trained_km2:.1f} km², with {kind}{' and a teacher' * bool(teacher)}. "
            f"{outcome.measure} on held-back ground: {outcome.before:.1f} before, {outcome.after:.1f} after."
        )
        self.report.write_text(report(self.out.name, summary, outcome), encoding="utf-8")
        if better := outcome.after > outcome.before:
            save_network(network, self.out)
        checkpoint.path.unlink()
        if not better:
            raise Refused(f"{self.out}: not written, since the model validates no better. {summary} See {self.report}")
        return summary

    def _examples(self, on_gpu: bool, progress: Progress) -> list[Example]:
        area_km2 = self.minutes * (GPU_KM2_PER_MINUTE if on_gpu else CPU_KM2_PER_MINUTE)
        area_km2 = min(max(area_km2, LEAST_KM2), MOST_KM2)
        return read_examples(self.pictures, self.labels, area_km2, partial(progress, "Reading"))
