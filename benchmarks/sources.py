"""How long a poll takes, for each kind of source, with few items and with many. No model runs.

python benchmarks/sources.py [folder|bucket|stac|xyz ...]
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from maps import scratch_maps
from rasterio.io import MemoryFile

from roadstream.db import sources
from roadstream.tileserver.sources.definition import Definition
from roadstream.tileserver.sources.poll import poll

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from buckets import new_bucket, running_seaweed
from servers import as_file, as_json, serving
from tile_files import bbox_of, cut_up

SIZES = (20, 200)
PIXELS = np.random.default_rng(0).integers(20, 230, (3, 64, 64), "uint8").repeat(8, 1).repeat(8, 2)


def images(count):
    """Adjoining GeoTIFFs of 512 by 512 pixels."""
    for index in range(count):
        place = rasterio.Affine(1, 0, 200_000 + 512 * (index % 20), 0, -1, 900_000 - 512 * (index // 20))
        with MemoryFile() as memory:
            with memory.open("GTiff", 512, 512, 3, "EPSG:26986", place, "uint8", compress="jpeg", tiled=True) as file:
                file.write(PIXELS)
            yield f"{index}.tif", memory.read()


@contextmanager
def folder(count, scratch):
    for name, data in images(count):
        (scratch / name).write_bytes(data)
    yield Definition.of(str(scratch), settle_s=0)


@contextmanager
def bucket(count, scratch):
    with running_seaweed(scratch) as seaweed:
        made = new_bucket(seaweed, "imagery")
        os.environ.update(made.env)
        for name, data in images(count):
            made.objects.put(name, data)
        yield Definition.of(made.url, settle_s=0, rate=10_000)


@contextmanager
def stac(count, _):
    files, properties = dict(images(count)), {"datetime": "2025-06-01T00:00:00Z", "updated": "2025-07-01T00:00:00Z"}
    features = [{"id": name, "properties": properties, "assets": {"image": {"href": name}}} for name in files]

    def answer(request):
        name = request.url.path[1:]
        return as_file(request, files[name]) if name in files else as_json({"features": features})

    with serving(answer) as server:
        yield Definition.of(f"{server.url}/search", rate=10_000)


@contextmanager
def xyz(count, _):
    """Four tiles hold as many pixels as one of the images."""
    tile = cut_up(np.moveaxis(PIXELS, 0, -1), 17, 0, 0, "JPEG")[17, 0, 0]
    area = bbox_of([(17, 39680, 48480), (17, 39680 + 7, 48480 + count // 2 - 1)])
    with serving(lambda request: as_file(request, tile)) as server:
        yield Definition.of(server.url + "/{z}/{x}/{y}", bbox=area, rate=10_000)


def timed(store):
    start, cpu = time.perf_counter(), time.process_time()
    report = poll(store, "it", threading.Event())
    assert not report.problems, report.problems
    return f"{time.perf_counter() - start:.2f} s ({time.process_time() - cpu:.2f} s of CPU), {report.taken} taken"


if __name__ == "__main__":
    with scratch_maps() as new_map:
        for kind in (kind for kind in (folder, bucket, stac, xyz) if kind.__name__ in (sys.argv[1:] or kind.__name__)):
            for size in SIZES:
                with tempfile.TemporaryDirectory() as place, kind(size, Path(place)) as definition:
                    store = new_map().store
                    with store.engine.begin() as connection:
                        sources.add(connection, "it", definition.model_dump(mode="json"))
                    print(f"{kind.__name__}, {size}: first {timed(store)}; again {timed(store)}", flush=True)
