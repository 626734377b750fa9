"""The pixel metrics of "A Review of Deep Learning-Based Methods for Road Extraction", section 6."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import entr

from ..arrays import Bools, Ints
from .scores import Scores, mean, ratio


class Masks(NamedTuple):
    """(H, W) each."""

    reference: Bools
    proposal: Bools
    scored: Bools  # false where a label says to ignore, or either has no data


def score_pixels(masks: Masks) -> Scores:
    reference, proposal = masks.reference & masks.scored, masks.proposal & masks.scored
    hits, total = reference & proposal, int(masks.scored.sum())
    tp = int(hits.sum())
    fp, fn = int(proposal.sum()) - tp, int(reference.sum()) - tp
    tn = total - tp - fp - fn
    pieces = _pieces(masks.proposal)  # a road that runs on through ignored ground is still one piece
    shares = {
        "accuracy": ratio(tp + tn, total),
        "precision": ratio(tp, tp + fp) if tp + fp or not fn else 0.0,  # finding nothing must not raise a mean
        "recall": ratio(tp, tp + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "iou": ratio(tp, tp + fp + fn),
        "miou": mean([ratio(tp, tp + fp + fn), ratio(tn, tn + fp + fn)]),
        "ecm": _entropy_connectivity(_pieces(reference), pieces, hits),
        "cc": ratio(int(np.bincount(pieces[proposal]).max(initial=0)), tp + fp),
        "scored": ratio(total, reference.size),
    }
    return {name: 100 * share for name, share in shares.items()}


def _pieces(mask: Bools) -> Ints:
    return ndimage.label(mask, np.ones((3, 3)))[0]


def _entropy_connectivity(instances: Ints, pieces: Ints, hits: Bools) -> float:
    """Equation 8, divided by the number of the reference's instances so that 1 is the best."""
    sizes = np.bincount(instances[instances > 0] - 1)
    (instance, _), overlaps = np.unique([instances[hits] - 1, pieces[hits]], axis=1, return_counts=True)
    covered = np.bincount(instance, overlaps, len(sizes))
    entropy = np.bincount(instance, entr(overlaps / covered[instance]), len(sizes))
    return ratio((covered / sizes * np.exp(-entropy)).sum(), len(sizes))
