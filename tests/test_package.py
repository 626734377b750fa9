import re
import tomllib
from fnmatch import fnmatch
from pathlib import Path

from roadstream.tileserver.settings import Settings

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


def test_the_manual_lists_every_setting():
    listed = set(re.findall(r"`ROADSTREAM_(\w+)`", (ROOT / "docs/settings.md").read_text()))
    assert listed == {*map(str.upper, Settings.model_fields), "SAM_WEIGHTS"}


def test_the_manuals_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (page, anchor)
