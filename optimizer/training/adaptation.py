"""Adapt a network to some ground: choose the lessons, train, and compare before and after on ground held back."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress

from ..arrays import Floats
from ..errors import BadInput
from ..segmentation.sam import SamNetwork
from .checkpoints import Checkpoint
from .crops import Crops
from .examples import Example, hold_back
from .judging import answer, guide_f1, label_f1, view_f1
from .loop import Recipe, Trainer
from .teaching import guided, reconciled, self_labelled

Progress = Callable[[str, float], None]  # a stage, and the share of it that is done
CHECKPOINT_EVERY_S = 60
CPU_VIEWS, GPU_VIEWS = 4, 8  # that a teacher's answer is the mean of
TEACHER_TRUST = 0.5  # beside labels
UNLABELLED_WEIGHT = 0.5  # beside labelled ground
LEAST_ROAD_PX = 100  # with less road than this, a score means nothing


class Labels(StrEnum):
    RASTERS = "label rasters"
    CENTRELINES = "centrelines"
    NONE = "no labels"


@dataclass(frozen=True)
class Outcome:
    measure: str
    before: float
    after: float
    steps: int
    trained_km2: float
    held: list[Example]
    answers: list[tuple[Floats, Floats]]  # before and after, for each of `held`


def recipe_for(network: SamNetwork, seconds: float, on_gpu: bool) -> Recipe:
    """A CPU has time for only hundreds of steps: they are small, and spent on the ground as it looks."""
    small, large = network.tiling.unit_px, network.tiling.largest_px
    if on_gpu:
        return Recipe(seconds, 6e-4, 16 * large**2, (large, large, large, small))
    return Recipe(seconds, 4e-4, 4 * small**2, (small,), augmentation=0.3)


def adapt(
    network: SamNetwork,
    examples: list[Example],
    labels: Labels,
    teacher: SamNetwork | None,
    recipe: Recipe,
    checkpoint: Checkpoint,
    progress: Progress,
) -> Outcome:
    """Trains `network` in place, on its device. With no `teacher`, it is its own where it needs one."""
    device, first = next(network.parameters()).device, copy.deepcopy(network)
    trainer = Trainer(network, recipe)
    checkpoint.resume(trainer)  # before the slow steps, so that a bad checkpoint is named at once
    training, held = _lessons(examples, labels, first, teacher, progress)
    before = [answer(first, example) for example in _counted(held, len(held), "Validating", progress)]

    saved_at = time.monotonic()
    for _ in trainer.run(Crops(training, device)):
        progress("Training", min(trainer.elapsed_s / recipe.seconds, 1))
        if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
            checkpoint.save(trainer)
            saved_at = time.monotonic()
    checkpoint.save(trainer)

    after = [answer(network, example) for example in _counted(held, len(held), "Validating again", progress)]
    area_km2 = sum(int(example.seen.sum()) for example in training) / 1e6
    if labels is not Labels.NONE:
        measure, scores = "F1 against the labels", (label_f1(held, before), label_f1(held, after))
    elif teacher is not None:
        measure, scores = "F1 against the teacher", (guide_f1(held, before), guide_f1(held, after))
    else:
        measure, scores = "F1 between two views", (view_f1(first, held, before), view_f1(network, held, after))
    return Outcome(measure, *scores, trainer.steps, area_km2, held, list(zip(before, after, strict=True)))


def _lessons(
    examples: list[Example], labels: Labels, own: SamNetwork, teacher: SamNetwork | None, progress: Progress
) -> tuple[list[Example], list[Example]]:
    """What to train on, and what to validate on."""
    needed = [teacher is not None or labels is Labels.CENTRELINES or not example.known.any() for example in examples]
    asked = list(compress(examples, needed))
    views = GPU_VIEWS if next(own.parameters()).is_cuda else CPU_VIEWS
    examples = [example for example, need in zip(examples, needed, strict=True) if not need]
    examples += _counted(guided(asked, teacher or own, views), len(asked), "Reading the roads", progress)
    labelled = [example for example in examples if example.known.any()]
    unlabelled = [example for example in examples if not example.known.any()]

    if labels is Labels.NONE:
        unlabelled, held = hold_back(unlabelled)
    else:
        labelled, held = hold_back(list(map(reconciled, labelled)) if labels is Labels.CENTRELINES else labelled)
        if min(sum(int(example.road.sum()) for example in part) for part in (labelled, held)) < LEAST_ROAD_PX:
            raise BadInput("the labels show too little road to train on one part and validate on another")
        held_places = {example.place for example in held if example.place}
        unlabelled = [example for example in unlabelled if example.place not in held_places]
    if teacher is None:
        labelled, unlabelled = (
            [replace(example, guide=None) for example in labelled],
            list(map(self_labelled, unlabelled)),
        )
        if not labelled and sum(int(example.road.sum()) for example in unlabelled) < LEAST_ROAD_PX:
            raise BadInput("the model finds too little road in this imagery to teach itself; give it labels")
    return [
        *(replace(example, trust=TEACHER_TRUST) for example in labelled),
        *(replace(example, trust=1.0, weight=UNLABELLED_WEIGHT) for example in unlabelled),
    ], held


def _counted(examples: Iterable[Example], count: int, stage: str, progress: Progress) -> Iterator[Example]:
    for done, example in enumerate(examples, 1):
        yield example
        progress(stage, done / count)
