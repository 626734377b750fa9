"""Rounds of `kill -9` on a worker, the server or the database, while uploads arrive. It fails if the map is wrong.

python benchmarks/kills.py [ROUNDS [SEED]]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from chaos import survive

if __name__ == "__main__":
    rounds, seed = map(int, [*sys.argv[1:], *[50, 0][len(sys.argv) - 1 :]])
    start, folder = time.perf_counter(), Path(tempfile.mkdtemp(prefix="roadstream-kills-"))
    print(f"The map and the log are in {folder}")
    print(survive(folder, rounds, seed, say=partial(print, flush=True)), f"in {time.perf_counter() - start:.0f} s")
