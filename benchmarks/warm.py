"""The cost of the town's cells when they are first mapped, and when a new capture shows no change.

    ROADSTREAM_TEST_DATA=... python benchmarks/warm.py CACHE

CACHE is as for updates.py. Reading and segmenting the imagery cost the same both times, and are left out.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from maps import remember_segmentations, scratch_maps
from yardsticks import DATA, recapture

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.tileserver.ingest import cell_update

ROUNDS = 4  # the first loads the compiled code, and does not count
spent = Counter()


def timed(name):
    plain = getattr(cell_update, name)

    def call(*arguments):
        start = time.perf_counter()
        result = plain(*arguments)
        spent[name] += time.perf_counter() - start
        return result

    setattr(cell_update, name, call)


def seconds(map, imagery, year):
    spent.clear()
    map.ingest(imagery, year)
    return dict(spent)


def main(cache):
    cache.mkdir(exist_ok=True)
    keep_freed_memory()
    remember_segmentations(cache)
    timed("update")
    timed("commit")
    first = DATA / "town/imagery"
    second = recapture(first, cache / "seed101_shift4", seed=101, shift=4)
    with scratch_maps() as new_map:
        maps = [new_map() for _ in range(ROUNDS)]
        rounds = [(seconds(map, first, 2020), seconds(map, second, 2021)) for map in maps][1:]
    for name, label in (("update", "the optimizer"), ("commit", "with loading and saving")):
        cold, warm = (min(run[name] for run in runs) for runs in zip(*rounds, strict=True))
        print(f"{label}: cold {cold:.2f} s, warm {warm:.2f} s, {warm / cold:.2f} of it")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
