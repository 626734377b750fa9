"""Pixels in, a Bézier graph out, on arrays alone. `file_extraction` does the same for georeferenced files."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from . import visibility
from .arrays import Bools, Floats
from .devices import choose_devices
from .doge.draft import NEW, Draft
from .doge.growth import Mapped, Traced, grow
from .doge.margins import leave_margin_to_neighbours
from .doge.settings import DogeSettings
from .errors import BadInput
from .graph import BezierGraph
from .grid import MARGIN_PX
from .width import measure_widths

if TYPE_CHECKING:
    from .segmentation.segmenter import Segmenter

BLOCK_PX = 4608  # bounds the memory, whatever the area

Window = tuple[slice, slice]
Read = Callable[[slice, slice], tuple[Floats, Bools]]  # (channels, H, W) values in [0, 1], and which were seen


class Extractor:
    """Holds the model, for many images. `model` is "default", "fast" or a file; `device` is "auto", "cpu" or "cuda"."""

    def __init__(
        self, model: str | Path | None = None, device: str = "auto", settings: DogeSettings | None = None
    ) -> None:
        self._model, self._settings = model, settings or DogeSettings()
        self._model_device, self._optimizer_device = choose_devices(device)

    def __call__(self, image: ArrayLike, *, mask: bool = False, start: BezierGraph | None = None) -> BezierGraph:
        """See `extract`."""
        values = _channels(np.asarray(image), mask)

        def read(rows: slice, columns: slice) -> tuple[Floats, Bools]:
            part = values[:, rows, columns].astype("float32", order="C")
            if values.dtype == np.uint8:
                return np.divide(part, 255, out=part), np.ones(part.shape[1:], bool)
            seen = ~np.isnan(part).any(0)
            np.copyto(part, 0, where=~seen)
            return part, seen

        return self.in_blocks(read, values.shape[1:], start or BezierGraph()).compact()

    @cached_property
    def _segmenter(self) -> "Segmenter":
        from .segmentation.segmenter import Segmenter

        return Segmenter(self._model, self._model_device)

    def probability(self, image: Floats, seen: Bools) -> Floats:
        """From what a `Read` gave: imagery, or a mask's one channel. NaN where the ground cannot be seen."""
        if len(image) == 1:
            return image[0] if seen.all() else np.where(seen, image[0], np.nan)
        return self._segmenter(image, seen & ~visibility.obscured(image, seen))

    def in_blocks(
        self, read: Read, shape: tuple[int, ...], graph: BezierGraph, progress: Callable[[float], None] = lambda _: None
    ) -> BezierGraph:
        """Each block carries on from the roads of those before it, and is read while the last is computed."""
        todo = list(blocks(shape, BLOCK_PX))
        windows = [with_margin(block, shape) for block in todo]
        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(read, *windows[0])
            for done, (block, window) in enumerate(zip(todo, windows, strict=True), 1):
                image, seen = ahead.result()
                if done < len(todo):
                    ahead = reader.submit(read, *windows[done])
                if seen.any():
                    corner = _box(window)[0]
                    graph = self._add_block(graph, image, self.probability(image, seen), corner, _box(block) - corner)
                progress(done / len(todo))
        return graph

    def _add_block(
        self, graph: BezierGraph, image: Floats, probability: Floats, corner: Floats, box: Floats
    ) -> BezierGraph:
        near, settings = graph.near(corner + np.array([(0, 0), probability.shape[::-1]])), self._settings
        base = graph.part(near).transformed(lambda xy: xy - corner)
        draft = Draft(base)
        traced = Traced(probability, Mapped(draft, settings), settings)
        anywhere = np.ones(probability.shape, bool)
        grow(draft, traced.tied(traced.unmapped()), probability, anywhere, settings, self._optimizer_device)
        leave_margin_to_neighbours(draft, box, settings)

        # The draft's widths are those of the model's bands, which say little of the roads'.
        edges, source = draft.edges, draft.source[draft.edges]
        widths_m = np.r_[base.width_m, np.nan][source]
        if len(image) == 3:
            widths_m[source == NEW] = measure_widths(image, draft.curves[edges[source == NEW]])
        grown = BezierGraph(draft.xy, draft.ends[edges], draft.inner[edges], widths_m)
        return graph.with_part(near, grown.transformed(lambda xy: xy + corner))


def extract(
    image: ArrayLike,
    *,
    mask: bool = False,
    model: str | Path | None = None,
    device: str = "auto",
    start: BezierGraph | None = None,
) -> BezierGraph:
    """The roads of an (H, W, 3) RGB image at 1 m per pixel or, with `mask`, of (H, W) road probabilities.

    Values are bytes, or in [0, 1] with NaN for unseen ground. The graph is in pixels, from the top left corner.
    The roads of `start` keep their shape, and those that it lacks are joined to them.
    """
    return Extractor(model, device)(image, mask=mask, start=start)


def blocks(shape: tuple[int, ...], most_px: int) -> Iterator[Window]:
    """The fewest equal blocks that cover an image."""
    cuts = (np.linspace(0, side, math.ceil(side / most_px) + 1, dtype=int).tolist() for side in shape)
    return product(*([slice(*ends) for ends in pairwise(axis)] for axis in cuts))  # type: ignore[return-value]


def with_margin(block: Window, shape: tuple[int, ...]) -> Window:
    rows, columns = (
        slice(max(span.start - MARGIN_PX, 0), min(span.stop + MARGIN_PX, side))
        for span, side in zip(block, shape, strict=True)
    )
    return rows, columns


def _box(window: Window) -> Floats:
    rows, columns = window
    return np.array([[columns.start, rows.start], [columns.stop, rows.stop]], float)


def _channels(image: np.ndarray, mask: bool) -> np.ndarray:
    if not image.size or (image.ndim != 2 if mask else image.ndim != 3 or image.shape[2] != 3):
        wanted = "a mask is (height, width)" if mask else "an image is (height, width, 3); probabilities need mask=True"
        raise BadInput(f"the array's shape is {image.shape}, and {wanted}")
    if image.dtype != np.uint8 and (np.fmin.reduce(image, None) < 0 or np.fmax.reduce(image, None) > 1):
        raise BadInput(f"the array must hold bytes (uint8), or values from 0 to 1, and this {image.dtype} does not")
    if mask and image.dtype == np.uint8 and image.max() <= 1:
        image = image.astype(bool)
    return image[None] if mask else image.transpose(2, 0, 1)
