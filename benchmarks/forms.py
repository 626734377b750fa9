"""Imagery in its many forms, each ingested into an empty map.

ROADSTREAM_TEST_DATA=... python benchmarks/forms.py real OUT   # draws the roads of each real form into the folder OUT
ROADSTREAM_TEST_DATA=... python benchmarks/forms.py rewritten  # scores one town scene, rewritten in each form
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import shapely
from maps import scratch_maps
from PIL import Image, ImageDraw
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from yardsticks import DATA, score, tools

from roadstream.optimizer.grid import WORLD, Bounds, Grid, to_mercator
from roadstream.optimizer.imagery.finding import all_sources
from roadstream.optimizer.imagery.inspection import inspect
from roadstream.optimizer.imagery.mosaic import mosaic
from roadstream.tileserver.ingest.files import deliver
from roadstream.tileserver.ingest.submit import submit

SCENE, PICTURE_PX = DATA / "town/imagery/10678735_15.tif", 800


def mapped(new_map, path):
    made = new_map()
    return made.run(submit(made.store, list(map(deliver, all_sources([str(path)]))), None, None)).export()


def real(new_map, out):
    out.mkdir(exist_ok=True)
    for path in sorted(path for path in (DATA / "forms").iterdir() if path.suffix != ".msk"):
        roads = json.loads(mapped(new_map, path).read_text())["features"]
        scenes = list(map(inspect, all_sources([str(path)])))
        left, bottom, right, top = Bounds.around([box for scene in scenes for box in scene.footprint.boxes])
        step = max(right - left, top - bottom) / PICTURE_PX
        grid = Grid(left, top, step, (PICTURE_PX, PICTURE_PX))
        image, owner = mosaic(scenes, grid)
        image[:, owner < 0] = [[0.2], [0], [0.4]]  # ground that cannot be seen
        picture = Image.fromarray((np.moveaxis(image, 0, -1) * 255).astype("uint8"))
        for road in roads:
            line = grid.to_px(to_mercator(np.array(road["geometry"]["coordinates"])))
            ImageDraw.Draw(picture).line(line.ravel().tolist(), "yellow", 2)
        picture.save(out / f"{path.stem}.png")
        length_m = sum(road["properties"]["length_m"] for road in roads)
        print(f"{path.name}: {len(roads)} roads, {length_m:.0f} m")


def rewritings(folder):
    with rasterio.open(SCENE) as scene:
        rgb, crs, transform = scene.read(), scene.crs, scene.transform

        def write(name, pixels, driver="GTiff", crs=crs, transform=transform, **options):
            count, height, width = pixels.shape
            with rasterio.open(
                folder / name, "w", driver, width, height, count, crs, transform, pixels.dtype, **options
            ) as file:
                file.write(pixels)
            return folder / name

        def warped(name, **place):
            with WarpedVRT(scene, resampling=Resampling.cubic, **place) as view:
                return write(name, view.read(), crs=view.crs, transform=view.transform)

        yield "original", SCENE
        yield "16-bit, full range", write("16.tif", rgb.astype("uint16") * 257)
        yield "16-bit, 11 bits used", write("11.tif", rgb.astype("uint16") * 7 + 150)
        yield "float, 0 to 1", write("float.tif", rgb.astype("float32") / 255)
        yield "degrees", warped("degrees.tif", crs="EPSG:4326")
        yield "US feet", warped("feet.tif", crs="EPSG:2249")
        turned = transform @ rasterio.Affine.rotation(30, (750, 750)) @ rasterio.Affine.translation(-300, -300)
        yield "rotated by 30°", warped("rotated.tif", transform=turned, width=2100, height=2100)
        infrared = 255 - rgb[:1] // 2
        yield "4 bands", write("four.tif", np.vstack([rgb, infrared]), photometric="rgb", alpha="yes")
        yield "JPEG 2000, 10:1", write("scene.jp2", rgb, "JP2OpenJPEG", quality=10)
        png = write("scene.png", rgb, "PNG", worldfile="yes")
        png.with_suffix(".png.aux.xml").unlink()
        png.with_suffix(".prj").write_text(crs.to_wkt(version="WKT1_ESRI"))
        yield "PNG, world file", png
        yield "XYZ tiles, zoom 17", tiled(scene, folder / "tiles", 17)


def tiled(scene, folder, z):
    box = rasterio.warp.transform_bounds(scene.crs, "EPSG:3857", *scene.bounds)
    (left, bottom), (right, top) = Grid.over(WORLD, 2**z).to_px(np.reshape(box, (2, 2))).astype(int).tolist()
    for x, y in ((x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)):
        place = rasterio.transform.from_bounds(*Bounds.of_tile(z, x, y), 256, 256)
        options = {"width": 256, "height": 256, "add_alpha": True, "resampling": Resampling.cubic}
        with WarpedVRT(scene, crs="EPSG:3857", transform=place, **options) as view:
            (folder / f"{z}/{x}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.moveaxis(view.read(), 0, -1)).save(folder / f"{z}/{x}/{y}.png")
    return folder


def reference_of_scene(path):
    with rasterio.open(SCENE) as scene:
        to_lonlat = pyproj.Transformer.from_crs(scene.crs, 4326, always_xy=True).transform
        area = shapely.transform(shapely.box(*scene.bounds), to_lonlat, interleaved=False)
    lines = shapely.get_parts(shapely.intersection(tools.read(DATA / "town/reference.geojson"), area))
    features = [{"type": "Feature", "geometry": line.__geo_interface__} for line in lines if line.length]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def rewritten(new_map, folder, only):
    reference = reference_of_scene(folder / "reference.geojson")
    for name, path in rewritings(folder):
        if name.startswith(only or ""):
            start = time.process_time()
            scores = score(reference, mapped(new_map, path))
            print(f"{name}: F1 {scores['f1']}, APLS {scores['apls']}, {time.process_time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    with scratch_maps() as maps, tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "real":
            real(maps, Path(sys.argv[2]))
        else:
            rewritten(maps, Path(scratch), tuple(sys.argv[2:]))
