"""A network's answers on whole examples, and how good they are."""

from collections.abc import Iterable

import numpy as np
import torch

from ..arrays import Bools, Floats
from ..segmentation.sam import SamNetwork
from ..segmentation.tiling import predict
from .examples import Example

VIEWS = [(0, False), (1, True), (2, False), (3, True), (1, False), (0, True), (3, False), (2, True)]  # turns, mirrored


def answer(network: SamNetwork, example: Example, views: Iterable[tuple[int, bool]] = VIEWS[:1]) -> Floats:
    """The mean road probability over turned and mirrored views. Many views are a better teacher than one."""
    network.eval()
    rgb, answers = torch.tensor(example.rgb, device=next(network.parameters()).device), []
    for turns, mirrored in views:
        image, seen = rgb.rot90(turns, (1, 2)), np.rot90(example.seen, turns)
        if mirrored:
            image, seen = image.flip(2), seen[:, ::-1]
        probability = predict(network, network.tiling, image, seen)
        answers.append((probability.flip(1) if mirrored else probability).rot90(-turns))
    return torch.stack(answers).mean(0).numpy(force=True)


def f1(pairs: Iterable[tuple[Bools, Bools]]) -> float:
    """Pixel F1, 0 to 100, over pairs of masks."""
    both, total = np.sum([(2 * (a & b).sum(), a.sum() + b.sum()) for a, b in pairs], axis=0)
    return float(100 * both / max(total, 1))


def label_f1(examples: Iterable[Example], answers: Iterable[Floats]) -> float:
    return f1(((found > 0.5) & example.known, example.road) for example, found in zip(examples, answers, strict=True))


def guide_f1(examples: Iterable[Example], answers: Iterable[Floats]) -> float:
    pairs = zip(examples, answers, strict=True)
    return f1(
        (found > 0.5, example.seen & (example.guide > 0.5)) for example, found in pairs if example.guide is not None
    )


def view_f1(network: SamNetwork, examples: Iterable[Example], answers: Iterable[Floats]) -> float:
    """With nothing to compare with, a better network at least agrees better with itself on a turned, mirrored view."""
    pairs = zip(examples, answers, strict=True)
    return f1((found > 0.5, answer(network, example, VIEWS[1:2]) > 0.5) for example, found in pairs)
