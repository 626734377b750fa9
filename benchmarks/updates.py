"""How much the map changes when it should, and when it should not.

    ROADSTREAM_TEST_DATA=... python benchmarks/updates.py CACHE [--seeds 100 104 108] [--only NAME...]

CACHE is a folder for simulated captures and their segmentations. Filling it takes about 30 minutes on two cores.
"""

import argparse
import io
import json
import warnings
from functools import cache
from pathlib import Path

import httpx
import mercantile
import numpy as np
import rasterio
import shapely
from maps import remember_segmentations, scratch_maps
from PIL import Image
from yardsticks import DATA, changed, recapture, score, tools

from roadstream.optimizer.grid import Bounds, Grid
from roadstream.optimizer.imagery.inspection import inspect
from roadstream.optimizer.imagery.mosaic import mosaic
from roadstream.optimizer.imagery.scene import Source
from roadstream.tileserver.http.server import claim_port, running_server, url_of

TOWN = DATA / "town"
REAL, BUILT, REFERENCE = TOWN / "imagery", TOWN / "built.geojson", TOWN / "reference.geojson"


class Scenarios:
    def __init__(self, new_map, folder):
        self.new_map, self.folder = new_map, folder
        self._town = cache(lambda: new_map().ingest(REAL, 2020))

    def capture(self, **options):
        name = "_".join(f"{key}{'' if key == 'erase' else value}" for key, value in options.items())
        return recapture(REAL, self.folder / name, **options)

    def step(self, map, imagery, year, *streets):
        before = map.export()
        return changed(before, map.ingest(imagery, year).export(), *streets)

    def unchanged(self, seed):
        for name, options in {
            "new light, 4 m": {"seed": seed + 1, "shift": 4},
            "and 15% cloud": {"seed": seed + 2, "shift": 4, "clouds": 0.15},
            "new light, 12 m": {"seed": seed + 3, "shift": 12},
        }.items():
            yield name, self.step(self._town().copy(), self.capture(**options), 2021)

    def half_cloud(self, seed):
        after_cloud = self.new_map().ingest(self.capture(seed=seed + 5, clouds=0.5), 2019).ingest(REAL, 2020)
        yield "half cloud, then clear", score(REFERENCE, after_cloud.export())
        yield "clear alone", score(REFERENCE, self._town().export())

    def built(self, seed):
        yield "built", self.step(self.new_map().ingest(self.capture(seed=seed, erase=BUILT), 2019), REAL, 2020, BUILT)

    def demolished(self, seed):
        map = self._town().copy()
        yield "demolished", self.step(map, self.capture(seed=seed, erase=BUILT), 2021, BUILT)
        yield "seen again", self.step(map.copy(), self.capture(seed=seed + 1, shift=4), 2022, BUILT)
        yield "absent again", self.step(map, self.capture(seed=seed + 4, erase=BUILT), 2022, BUILT)

    def missing(self, seed):
        return self._missing(self.capture(seed=seed + 1, shift=4))

    def missing_real(self, _):
        return self._missing(REAL)

    def _missing(self, imagery):
        built = [feature["geometry"] for feature in json.loads(BUILT.read_text())["features"]]
        known = [
            feature for feature in json.loads(REFERENCE.read_text())["features"] if feature["geometry"] not in built
        ]
        (path := self.folder / f"without_built_{imagery.name}.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": known})
        )
        map = self.new_map().load(path).ingest(imagery, 2020)
        everything, default = map.export(everything=True), map.export()
        exported = [feature["geometry"] for feature in json.loads(default.read_text())["features"]]
        yield (
            "was missing",
            changed(path, everything, BUILT)
            | {
                "twins_m": _twins_m(path, everything),
                "export_is_import": exported == [feature["geometry"] for feature in known],
            },
        )
        superseded = map.load(REFERENCE).export(everything=True)
        yield (
            "full reference",
            {"proposed_on_streets_m": _beside_m(superseded, BUILT), "twins_m": _twins_m(REFERENCE, superseded)},
        )

    def claremont(self, _):
        map = self.new_map().ingest(DATA / "claremont/2016", 2016)
        yield "claremont 2016", {"km": score(map.export(), map.export())["km"]}
        for year in (2018, 2020):
            yield f"claremont {year}", self.step(map, DATA / f"claremont/{year}", year)

    def outranked(self, seed):
        map, coarse = self._town().copy(), self.folder / "coarse"
        yield "older", self.step(map, self.capture(seed=seed, erase=BUILT), 2010)
        coarse.mkdir(exist_ok=True)
        for path in REAL.iterdir():
            with rasterio.open(path) as file:
                pixels = file.read(out_shape=(375, 375), resampling=rasterio.enums.Resampling.average)
                _write(coarse / path.name, pixels, file.crs, file.transform @ rasterio.Affine.scale(4))
        yield "4 m per pixel", self.step(map, coarse, 2025)

    def tiles(self, seed):
        scenes = [inspect(Source(str(path), path.name)) for path in sorted(REAL.iterdir())]
        box = Bounds.around([scene.footprint.boxes[0] for scene in scenes])
        tiles = list(mercantile.tiles(*mercantile.lnglat(*box[:2]), *mercantile.lnglat(*box[2:]), 17))
        (left, top), (right, bottom) = (pick(tile[:2] for tile in tiles) for pick in (min, max))
        corner = Grid.over(Bounds.of_tile(17, left, top), 256)
        grid = Grid(corner.left, corner.top, corner.step, (256 * (bottom - top + 1), 256 * (right - left + 1)))
        pixels = (mosaic(scenes, grid)[0] * 255).round().astype("uint8")
        (whole := self.folder / "whole").mkdir(exist_ok=True)
        _write(
            whole / "town.tif", pixels, "EPSG:3857", rasterio.Affine(grid.step, 0, grid.left, 0, -grid.step, grid.top)
        )
        yield "one file", score(REFERENCE, self.new_map().ingest(whole, 2020).export())

        map, jobs = self.new_map(), set()
        with claim_port("127.0.0.1", 0) as listener, running_server(map.store.settings, listener):
            web = httpx.Client(base_url=url_of(listener), headers={"authorization": "Bearer benchmark"})
            for x, y, _ in np.random.default_rng(seed).permutation(tiles):
                png = io.BytesIO()
                Image.fromarray(np.dstack(pixels[:, 256 * (y - top) :, 256 * (x - left) :][:, :256, :256])).save(
                    png, "PNG"
                )
                jobs.add(web.put(f"/imagery/17/{x}/{y}?captured=2020-05-01", content=png.getvalue()).json()["job"])
        for job in sorted(jobs):
            map.run(job)
        yield f"{len(tiles)} tiles in {len(jobs)} jobs", score(REFERENCE, map.export())


def _write(path, pixels, crs, transform):
    with rasterio.open(path, "w", "GTiff", *pixels.shape[:0:-1], 3, crs, transform, "uint8") as file:
        file.write(pixels)


def _metres(*line_sets):
    return tools.to_metres(tools.centre(tools.read(REFERENCE), REFERENCE), *line_sets)


def _beside_m(exported, lines, within_m=4):
    proposed, lines = _metres(tools.read(exported, "proposed"), tools.read(lines))
    return round(
        float(shapely.length(shapely.intersection(proposed, shapely.multilinestrings(lines).buffer(within_m))).sum())
    )


def _twins_m(imported, exported):
    """The length of proposals that stay within 10 m of an imported line for 30 m or more."""
    proposed, lines = _metres(tools.read(exported, "proposed"), tools.read(imported))
    near = shapely.intersection(shapely.multilinestrings(proposed), shapely.multilinestrings(lines).buffer(10))
    lengths = shapely.length(shapely.get_parts(shapely.line_merge(near)))
    return round(float(lengths[lengths >= 30].sum()))


def main():
    seeded, once = (
        ["unchanged", "half_cloud", "built", "demolished", "missing"],
        ["missing_real", "claremont", "outranked", "tiles"],
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 104, 108])
    parser.add_argument("--only", nargs="+", choices=seeded + once, default=seeded + once)
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    remember_segmentations(arguments.cache)
    warnings.simplefilter("error", RuntimeWarning)
    with scratch_maps() as new_map:
        scenarios = Scenarios(new_map, arguments.cache)
        for name in arguments.only:
            for seed in arguments.seeds if name in seeded else arguments.seeds[:1]:
                for label, figures in getattr(scenarios, name)(seed):
                    print(f"seed {seed}, {label}: {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
