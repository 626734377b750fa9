"""How much the map changes when the next capture is read by another model.

    ROADSTREAM_TEST_DATA=... python benchmarks/model_switch.py CACHE [--first default] [--then fast] [--seed 100]

The town is mapped with the first model, and updated with the other. CACHE is as for updates.py.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from maps import Map, remember_segmentations, scratch_maps
from sqlalchemy import select
from yardsticks import DATA, changed, recapture

from roadstream.db.schema import changesets
from roadstream.optimizer.segmentation.weights import model_file

REAL, BUILT = DATA / "town/imagery", DATA / "town/built.geojson"


def switched(new_map, captures, models, *streets):
    """What the second capture changes, and the models that the changesets name."""
    store, exports = new_map().store, []
    for year, (imagery, model) in enumerate(zip(captures, models, strict=True), 2020):
        map = Map(replace(store, settings=store.settings.model_copy(update={"model": model})), new_map)
        path = map.ingest(imagery, year).export()
        exports.append(path.rename(path.with_stem(str(year))))
    with store.engine.connect() as connection:
        recorded = connection.execute(select(*changesets.c["captured", "model"]).distinct().order_by("captured"))
        return changed(*exports, *streets) | {"recorded": [f"{day}: {model}" for day, model in recorded]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--first", type=model_file, default="default")
    parser.add_argument("--then", type=model_file, default="fast")
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    models, cache, seed = (arguments.first, arguments.then), arguments.cache, arguments.seed
    cache.mkdir(exist_ok=True)
    remember_segmentations(cache)
    with scratch_maps() as new_map:
        again = recapture(REAL, cache / f"seed{seed + 1}_shift4", seed=seed + 1, shift=4)
        print("new light, 4 m:", json.dumps(switched(new_map, (REAL, again), models)), flush=True)
        erased = recapture(REAL, cache / f"seed{seed}_erase", seed=seed, erase=BUILT)
        print("built:", json.dumps(switched(new_map, (erased, REAL), models, BUILT)))


if __name__ == "__main__":
    main()
