"""Collinear edge merging."""

import numpy as np

from ... import bezier
from ...arrays import norm
from ..draft import NEW, Draft
from ..seed import is_regular
from ..settings import DogeSettings


def merge_collinear_edges(draft: Draft, settings: DogeSettings) -> int:
    """Replace two new edges that run on into each other by one refitted curve. Stored edges keep their ids."""
    pairs, sides = draft.joints()
    curves = draft.curves[pairs]
    outward = np.where(sides[..., None, None] == 0, curves, curves[:, :, ::-1])
    tangents, lengths = outward[:, :, 1] - outward[:, :, 0], bezier.lengths(curves)
    cosine = -(tangents[:, 0] * tangents[:, 1]).sum(1) / np.maximum(norm(tangents).prod(1), 1e-9)
    # A very short edge's tangent says little: the refit alone decides.
    straight = (cosine > np.cos(np.radians(settings.collinear_degrees))) | (lengths.min(1) < settings.hook_m)
    wanted = straight & (draft.source[pairs] == NEW).all(1) & (lengths.sum(1) <= settings.max_length_m)
    if not wanted.any():
        return 0
    pairs, sides, lengths = pairs[wanted], sides[wanted], lengths[wanted]
    points = bezier.evaluate(outward[wanted], np.linspace(0, 1, 24))
    refits, errors = bezier.fit(bezier.resample(list(np.hstack([points[:, 0, ::-1], points[:, 1, 1:]]))))
    allowed_m = np.where(lengths.min(1) < settings.hook_m, settings.hook_error_m, settings.refit_error_m)
    good, merged = np.flatnonzero((errors <= allowed_m) & is_regular(refits, settings)), []
    ends = draft.ends[pairs, 1 - sides]
    for index in good[np.argsort(errors[good], kind="stable")].tolist():
        if draft.alive[pairs[index]].all() and ends[index, 0] != ends[index, 1]:
            draft.alive[pairs[index]] = False
            merged.append(index)
    widths_m = np.average(draft.width_m[pairs], 1, lengths + 1e-9)
    draft.add_edges(ends[merged], refits[merged, 1:3], widths_m[merged])
    return len(merged)
