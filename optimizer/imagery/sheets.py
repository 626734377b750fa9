"""Lay scenes out at about 1 m per pixel, for work that is not cut into the map's cells."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio import warp
from rasterio.crs import CRS
from rasterio.windows import Window, intersect
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Bools, Floats
from ..grid import Bounds, Grid, metres_per_unit
from .mosaic import mosaic, read_window
from .scene import WEB_MERCATOR, Scene

APART = 200  # in EPSG:3857; no road is drawn between scenes that lie further apart
NEARLY = 0.03  # pixels this near to a metre are worth no resampling


@dataclass(frozen=True)
class Sheet:
    """Adjoining scenes on one grid: their own if they share one that will do, or else Web Mercator."""

    scenes: Sequence[Scene]
    bounds: Bounds
    crs: CRS
    grid: Grid
    places: Sequence[Window] = ()  # of each scene, if the grid is their own

    def read(self, rows: slice, columns: slice) -> tuple[Floats, Bools]:
        """(channels, H, W) values in [0, 1], and which were seen. Later scenes lie on top."""
        if not self.places:
            image, owner = mosaic(self.scenes, self.grid.part(rows, columns))
            return image, owner >= 0
        wanted = Window.from_slices(rows, columns)
        image = np.zeros((len(self.scenes[0].tones.bands), wanted.height, wanted.width), "float32")
        seen = np.zeros(image.shape[1:], bool)

        def read_part(index: int) -> tuple[Window, Floats, Bools]:
            scene, place = self.scenes[index], self.places[index]
            part = wanted.intersection(place)
            with scene.source.open() as dataset:
                return part, *read_window(scene, dataset, _within(part, place), (part.height, part.width))

        needed = [index for index, place in enumerate(self.places) if intersect(wanted, place)]
        with ThreadPoolExecutor() as pool:
            for part, values, shown in pool.map(read_part, needed):
                there = _within(part, wanted).toslices()
                np.copyto(image[:, *there], values, where=bool(shown.all()) or shown)
                seen[there] |= shown
        return image, seen

    def to_px(self, xy: Floats, crs: CRS = WEB_MERCATOR) -> Floats:
        return self.grid.to_px(_moved(xy, crs, self.crs))

    def to_mercator(self, xy_px: Floats) -> Floats:
        return _moved(self.grid.to_map(xy_px), self.crs, WEB_MERCATOR)


def sheets(scenes: Sequence[Scene]) -> list[Sheet]:
    """One for each group of adjoining scenes. The antimeridian parts groups, as it does roads."""
    owners, boxes = zip(*((scene, box) for scene in scenes for box in scene.footprint.boxes), strict=True)
    shapes = shapely.box(*np.array(boxes).T)
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", APART)
    count, group = connected_components(sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs))), directed=False)
    made = []
    for index in range(count):
        members = np.flatnonzero(group == index).tolist()
        together = [owners[member] for member in members], Bounds.around([boxes[member] for member in members])
        made.append(_on_own_grid(*together) or _on_mercator(*together))
    return made


def _on_mercator(scenes: Sequence[Scene], bounds: Bounds) -> Sheet:
    step = 1 / float(metres_per_unit((bounds.top + bounds.bottom) / 2))
    height, width = (max(1, int(side / step)) for side in (bounds.top - bounds.bottom, bounds.right - bounds.left))
    return Sheet(scenes, bounds, WEB_MERCATOR, Grid(bounds.left, bounds.top, step, (height, width)))


def _on_own_grid(scenes: Sequence[Scene], bounds: Bounds) -> Sheet | None:
    if any(abs(scene.footprint.resolution_m - 1) > NEARLY or len(scene.footprint.boxes) > 1 for scene in scenes):
        return None
    layouts = []
    for scene in scenes:
        with scene.source.open() as dataset:
            layouts.append((*scene.source.place(dataset), dataset.shape))
    crs, first, _ = layouts[0]
    if not crs.is_projected or first.b or first.d or first.a <= 0 or not np.isclose(first.a, -first.e):
        return None
    places = np.array([(~first @ transform)[:6] for _, transform, _ in layouts])
    corners = places[:, [2, 5]].round().astype(int)
    if any(other != crs for other, _, _ in layouts) or not (
        np.allclose(places[:, [0, 1, 3, 4]], (1, 0, 0, 1)) and np.allclose(places[:, [2, 5]], corners, 0, 0.01)
    ):
        return None
    sizes, origin = np.array([shape[::-1] for _, _, shape in layouts]), corners.min(0)
    width, height = ((corners + sizes).max(0) - origin).tolist()
    windows = [Window(*box) for box in np.hstack([corners - origin, sizes]).tolist()]
    left, top = first @ origin.tolist()
    return Sheet(scenes, bounds, crs, Grid(left, top, first.a, (height, width)), windows)


def _within(part: Window, whole: Window) -> Window:
    return Window(part.col_off - whole.col_off, part.row_off - whole.row_off, part.width, part.height)


def _moved(xy: Floats, source: CRS, target: CRS) -> Floats:
    if source == target:
        return xy
    return np.stack(warp.transform(source, target, *xy.reshape(-1, 2).T), -1).reshape(xy.shape)
