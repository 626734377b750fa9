"""The measuring tools, which lie in `tools/` beside the test data."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

if not os.environ.get("ROADSTREAM_TEST_DATA"):
    sys.exit("This benchmark needs ROADSTREAM_TEST_DATA.")
DATA = Path(os.environ["ROADSTREAM_TEST_DATA"]).resolve()
TOOLS = DATA.parent / "tools"
sys.path.append(str(TOOLS))

tools = importlib.import_module("score")
score, changed = tools.score_files, importlib.import_module("changed").changed_files


def recapture(imagery, out, **options):
    """A simulated second capture of each file in a folder."""
    out.mkdir(parents=True, exist_ok=True)
    flags = [f"--{name}={value}" for name, value in options.items()]
    for path in sorted(imagery.iterdir()):
        if not (out / path.name).exists():
            subprocess.run([sys.executable, TOOLS / "recapture.py", path, out / path.name, *flags], check=True)
    return out
