"""What commands print: changes, tables and progress."""

import itertools
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from ..store import Store


def described(store: Store, changesets: Sequence[int]) -> str:
    from ...db.history import summaries

    counts, lengths_m = Counter[str](), Counter[str]()
    with store.engine.connect() as connection:
        for kind, sums in (item for summary in summaries(connection, changesets) for item in summary.items()):
            counts[kind] += sums["count"]
            lengths_m[kind] += sums["length_m"]
    return (
        ", ".join(f"{counts[kind]} {kind} ({lengths_m[kind] / 1000:.2f} km)" for kind in sorted(counts)) or "no change"
    )


def print_changeset(store: Store, changeset: int | None) -> None:
    print(f"changeset {changeset}: {described(store, [changeset])}" if changeset else "No road changed.")


def print_rows(widths: Mapping[str, int], rows: Iterable[Mapping[str, Any]]) -> None:
    for row in itertools.chain([{name: name for name in widths}], rows):
        print(
            "  ".join(
                f"{'-' if row[name] is None else row[name]!s:<{width}}" for name, width in widths.items()
            ).rstrip()
        )


def print_features(features: Iterable[str], widths: Mapping[str, int], as_json: bool) -> None:
    from ..geojson import feature_collection

    if as_json:
        sys.stdout.writelines(feature_collection(features))
    else:
        print_rows(widths, ({"road": feature["id"]} | feature["properties"] for feature in map(json.loads, features)))


def or_exit(good: bool) -> None:
    """The cause has been printed already."""
    if not good:
        raise typer.Exit(1)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """Takes a stage and the share of it that is done, and shows them on a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = cache(partial(progress.add_task, total=1))
        yield lambda stage, share: progress.update(bar(stage), completed=share)


@contextmanager
def progress_bar(stage: str) -> Iterator[Callable[[float], None]]:
    with progress_bars() as show:
        show(stage, 0)
        yield partial(show, stage)
