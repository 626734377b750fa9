"""The FILTERS options, declared once for every command that takes them."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ...db.filters import Filters

MOMENT = "A changeset id, or an ISO date or time."


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


def _parse(
    bbox: Annotated[str | None, _option("An area, in degrees.", "W,S,E,N")] = None,
    within: Annotated[Path | None, _option("The area of a file's polygons.", "FILE")] = None,
    since: Annotated[str | None, _option(MOMENT, "MOMENT")] = None,
    until: Annotated[str | None, _option(MOMENT, "MOMENT")] = None,
    kind: Annotated[list[str] | None, _option("Kinds of change, separated by commas.", "KINDS")] = None,
    survey: Annotated[str | None, _option("One flight, delivery or import.", "NAME")] = None,
    captured_from: Annotated[str | None, _option("The earliest date of imagery.", "DATE")] = None,
    captured_to: Annotated[str | None, _option("The latest date of imagery.", "DATE")] = None,
    min_length: Annotated[float | None, _option("In metres.", "M")] = None,
    min_confidence: Annotated[float | None, _option("From 0 to 1.", "C")] = None,
) -> Filters:
    from .. import parsing

    area = None
    if within:
        from ...optimizer.importing.tables import VectorFile, read_table

        area = parsing.polygon(str(within), read_table(VectorFile(within, flag=None), "Polygon")[0])
    kinds = ",".join(kind or [])
    return parsing.filters(
        bbox, None, since, until, kinds, survey, captured_from, captured_to, min_length, min_confidence, within=area
    )


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `filters` parameter by the options that make it."""
    # `Filters` is not imported yet.
    options, all_own = (
        inspect.signature(each, annotation_format=Format.FORWARDREF).parameters for each in (_parse, command)
    )
    own = [parameter for name, parameter in all_own.items() if name != "filters"]

    @functools.wraps(command)
    def parsed(**given: Any) -> None:
        command(filters=_parse(**{name: given.pop(name) for name in options}), **given)

    parameters = [*own, *options.values()]
    parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsed.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return parsed
