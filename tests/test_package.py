import tomllib
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_is_told_of_every_source_file():
    """An editable install hides a folder or a file type that pyproject.toml leaves out."""
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = [path for folder in setup["package-dir"].values() for path in (ROOT / folder).rglob("[!.]*")]
    files = [path.relative_to(ROOT) for path in found if path.is_file() and "__pycache__" not in path.parts]
    assert {".".join(["roadstream", *file.parent.parts]) for file in files} == set(setup["packages"])
    assert [
        file for file in files if not any(fnmatch(file.name, kind) for kind in ["*.py", *setup["package-data"]["*"]])
    ] == []
