"""Dates as people and programs write them, and the capture date among a file's tags."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from dateutil import parser, tz

# The surest first. TIFF's own tag comes last: it may only say when the file was written.
DATE_TAGS = (
    r"(ACQUISITION|ACQ|CAPTURE|FLIGHT|COLLECTION|IMAGE|SENSING)(START)?(DATE|TIME|DATETIME)",
    r"DATEACQUIRED|ACQUIRED|CAPTURED|EXIFDATETIMEORIGINAL|NITFIDATIM",
    r"DATETIME|DATE",
    r"TIFFTAGDATETIME|EXIFDATETIME",
)
UNSET_CLOCKS = (date(1970, 1, 1), date(1980, 1, 1))


@dataclass(frozen=True)
class Dated:
    day: date
    origin: str  # where the date came from, to follow the word "from"

    def __str__(self) -> str:
        return f"{self.day}, from {self.origin}"


def given(day: date) -> Dated:
    return Dated(day, "the captured option")


def parse_date(text: str) -> date | datetime:
    """A day, or a time if the text has one. Raises a ValueError that goes on from the text: "... is not a date"."""
    text = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text.strip())  # as TIFF and EXIF write it
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(text)
    try:
        # Whatever the text leaves out is taken from the default, and so differs between the two.
        first, second, swapped = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default, day_first in (
                (datetime(2000, 1, 1, 0), False),
                (datetime(2004, 3, 3, 1), False),
                (datetime(2000, 1, 1, 0), not re.match(r"\d{4}", text)),
            )
        )
        first.utcoffset()  # raises if it is over a day
    except (ValueError, ArithmeticError):
        raise ValueError("is not a date or time, such as 2026-05-31 or 2026-05-31T14:00Z") from None
    if first.date() != second.date() or f"{first.year}" not in text:
        raise ValueError("needs a year of four digits, a month and a day, such as 2026-05-31")
    if first != swapped:
        raise ValueError(f"could be {first.date()} or {swapped.date()}; write it as one of those")
    return first if first == second else first.date()


def _zone(name: str | None, offset_s: int | None) -> tz.tzoffset | None:
    if name and offset_s is None:
        raise ValueError("abbreviations such as CST mean several zones")
    return None if offset_s is None else tz.tzoffset(name, offset_s)


def as_time(parsed: date | datetime) -> datetime:
    """UTC, unless it says otherwise."""
    moment = parsed if isinstance(parsed, datetime) else datetime.combine(parsed, time.min)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def date_among(tags: Mapping[str, object]) -> Dated | None:
    """The likeliest capture date. A tag that is ambiguous or cannot be true is passed over."""
    for pattern in DATE_TAGS:
        for name, value in tags.items():
            if re.fullmatch(pattern, re.sub(r"[_ -]", "", name).upper()):
                with suppress(ValueError):
                    day = as_time(parse_date(str(value)[:100])).date()
                    if date(1900, 1, 1) < day <= datetime.now(UTC).date() and day not in UNSET_CLOCKS:
                        return Dated(day, f"the file's tag {name[:40]}")
    return None
