"""Gradient steps on a draft's free edges and nodes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.adam import adam

from ... import bezier
from ...arrays import Floats, sample
from ..draft import Draft
from ..settings import DogeSettings
from . import priors
from .image_losses import image_loss
from .rasterizer import Canvas
from .repeating import repeat

ALPHA_PER_M = 0.02  # a step of one metre moves α this far, so that one rate suits every parameter


class DiffAlign:
    """Minimizes equation 3 over θ: each node's x and y, and each edge's α0, α1, d0, d1 and width."""

    def __init__(self, draft: Draft, canvas: Canvas, target: Floats, settings: DogeSettings) -> None:
        self.draft, self.canvas, self.settings, self.target = draft, canvas, settings, canvas.tensor(target)
        frozen = draft.alive & draft.frozen
        # Frozen edges may be split, but never change shape: render them once.
        self._backdrop = canvas.render(canvas.tensor(draft.curves[frozen]), canvas.tensor(draft.width_m[frozen]))
        # Adam's two moments, by the draft's rows, so that they last through every edit.
        self._moments = [canvas.tensor(np.zeros((2, 0, columns))) for columns in (2, 5)]
        self._steps = [canvas.tensor(np.zeros(())) for _ in self._moments]

    def run(self, steps: int, rate_m: float) -> float:
        """Take `steps` steps, write the result into the draft, and return the last loss."""
        draft, tensor = self.draft, self.canvas.tensor
        free, curves = draft.free_edges, draft.curves
        alpha, offset = bezier.chord_frame(curves[free])
        xy = tensor(draft.xy).requires_grad_()
        shape = tensor(np.column_stack([alpha / ALPHA_PER_M, offset, draft.width_m[free]])).requires_grad_()
        low = tensor(np.array([0.02 / ALPHA_PER_M] * 2 + [-np.inf] * 2 + [0.5]))
        high = tensor(np.array([0.98 / ALPHA_PER_M] * 2 + [np.inf] * 2 + [self.settings.max_width_m]))
        moving = (draft.degree() > 0) & ~draft.pinned()
        movable, objective = tensor(moving[:, None].astype(float)), _Objective(self, draft)

        for index, rows in enumerate((len(draft.xy), len(draft.ends))):
            self._moments[index] = F.pad(self._moments[index], (0, 0, 0, rows - self._moments[index].shape[1]))
        nodes, edges = self._moments[0].mul_(movable), self._moments[1][:, free].contiguous()
        loss = tensor(np.zeros(()))

        def step() -> None:
            total = objective(xy, shape)
            xy_grad, shape_grad = torch.autograd.grad(total, (xy, shape))
            with torch.no_grad():
                # With β2 = 0.99, a row that joins late takes a first step of the usual size.
                adam(
                    [xy, shape], [xy_grad * movable, shape_grad.contiguous()], [nodes[0], edges[0]],
                    [nodes[1], edges[1]], [], self._steps, fused=True, amsgrad=False, beta1=self.settings.momentum,
                    beta2=0.99, lr=rate_m, weight_decay=0, eps=1e-5, maximize=False,
                )  # fmt: skip
                shape.clamp_(low, high)
                loss.copy_(total)

        repeat(step, steps, self.canvas.device)
        self._moments[1][:, free] = edges

        # Nothing pulls on a node that has left the imagery, so momentum would carry it on.
        moving &= sample(self.canvas.mask, moved_xy := xy.numpy(force=True), False)
        draft.xy[moving] = moved_xy[moving]
        draft.inner[free] = objective.curves(tensor(draft.xy), shape)[0].numpy(force=True)[:, 1:3]
        draft.width_m[free] = shape.numpy(force=True)[:, 4]
        return loss.item()


class _Objective:
    """Equation 3, for the draft's present topology."""

    def __init__(self, aligner: DiffAlign, draft: Draft) -> None:
        self.aligner = aligner
        free, (pairs, sides), device = draft.free_edges, draft.joints(), aligner.canvas.device
        touched = ~draft.frozen[pairs].all(1)
        pairs, sides = pairs[touched], sides[touched]
        # Rows of the table of control points: the free edges', then those of their frozen neighbours.
        neighbours = np.unique(pairs[draft.frozen[pairs]])
        row = np.zeros(len(draft.ends), int)
        row[np.r_[free, neighbours]] = 4 * np.arange(len(free) + len(neighbours))
        self._neighbours = aligner.canvas.tensor(draft.curves[neighbours])
        self._handles = torch.tensor(np.stack([row[pairs] + 1 + sides, row[pairs] + 3 * sides]), device=device)
        self._ends = torch.tensor(draft.ends[free], device=device)

    def curves(self, xy: Tensor, shape: Tensor) -> tuple[Tensor, Tensor]:
        return priors.control_points(_rows(xy, self._ends), shape[:, :2] * ALPHA_PER_M, shape[:, 2:4])

    def __call__(self, xy: Tensor, shape: Tensor) -> Tensor:
        aligner, settings = self.aligner, self.aligner.settings
        curves, chord = self.curves(xy, shape)
        rendered = aligner.canvas.render(curves, shape[:, 4]) + aligner._backdrop
        image_weights = settings.cover_weight, settings.overlap_weight
        handle, node = _rows(torch.cat([curves, self._neighbours]).view(-1, 2), self._handles)
        return (
            image_loss(rendered, aligner.target, *(weight / settings.pixels_per_edge for weight in image_weights))
            + settings.g1_weight * priors.g1_loss(handle - node, settings.g1_degrees)
            + settings.offset_weight * priors.offset_loss(shape[:, 2:4], chord, settings.offset_ratio)
            + settings.spacing_weight * priors.spacing_loss(shape[:, :2] * ALPHA_PER_M)
        )


def _rows(points: Tensor, rows: Tensor) -> Tensor:
    """`points[rows]`, with a backward pass that needs no sort."""
    return points.index_select(0, rows.ravel()).view(*rows.shape, 2)
