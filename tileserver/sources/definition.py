"""What a source is: where to look, how often, and how to read what is found."""

import re
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict

from ...optimizer.errors import BadInput
from . import secrets


class Kind(StrEnum):
    FOLDER = "folder"
    BUCKET = "bucket"
    XYZ = "xyz"
    STAC = "stac"


# A poll of a tile service asks for every tile.
EVERY_S = {Kind.FOLDER: 30, Kind.BUCKET: 300, Kind.STAC: 3600, Kind.XYZ: 7 * 86400}
ONLY_FOR = {
    "bbox": (Kind.XYZ, Kind.STAC),
    "headers": (Kind.XYZ, Kind.STAC),
    "zoom": (Kind.XYZ,),
    "rate": (Kind.BUCKET, Kind.XYZ, Kind.STAC),
    "settle_s": (Kind.FOLDER, Kind.BUCKET),
    **dict.fromkeys(("collections", "asset", "captured_from", "captured_to"), (Kind.STAC,)),
    **dict.fromkeys(("endpoint", "region", "anonymous"), (Kind.BUCKET, Kind.STAC)),
}
FLAGS = {"headers": "header", "collections": "collection", "settle_s": "settle"}


class Definition(BaseModel):
    """It is stored as JSON, so a new field needs a default."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    location: str
    every_s: float
    captured: date | None = None
    is_mask: bool = False
    bands: tuple[int, ...] | None = None
    crs: str | None = None
    settle_s: float = 10  # a file that stays the same for this long is no longer being copied
    rate: float = 10  # requests a second
    headers: dict[str, str] = {}
    bbox: tuple[float, float, float, float] | None = None
    zoom: int | None = None
    collections: tuple[str, ...] = ()
    asset: str | None = None
    captured_from: date | None = None
    captured_to: date | None = None
    endpoint: str | None = None
    region: str | None = None
    anonymous: bool = False

    @classmethod
    def of(cls, location: str, **options: Any) -> Self:
        """The location tells the kind. An option that is None was not given."""
        kind = _kind_of(location)
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & ONLY_FOR:
            if kind not in ONLY_FOR[name]:
                flag = FLAGS.get(name, name.replace("_", "-"))
                raise BadInput(f"--{flag}: is for a source of the kind {' or '.join(ONLY_FOR[name])}, not {kind}")
        if kind == Kind.FOLDER:
            if not (folder := Path(location).expanduser().absolute()).is_dir():
                raise BadInput(f"{location}: no such folder")
            location = str(folder)
        definition = cls.model_validate({"kind": kind, "location": location, "every_s": EVERY_S[kind]} | given)
        definition._check()
        return definition

    def _check(self) -> None:
        if self.every_s < 1:
            raise BadInput("--every: must be at least a second")
        if not 0.01 <= self.rate <= 10_000:
            raise BadInput("--rate: must be from 0.01 to 10,000 requests a second")
        if self.captured_from and self.captured_to and self.captured_from > self.captured_to:
            raise BadInput("--captured-from: is after --captured-to")
        if self.endpoint:
            _check_url(self.endpoint, "--endpoint")
        for name, value in self.headers.items():
            secrets.check_value(name, value)

    @property
    def default_name(self) -> str:
        if self.kind in (Kind.XYZ, Kind.STAC):
            return self.collections[0] if self.collections else str(urlsplit(self.location).hostname)
        return self.location.rstrip("/").rpartition("/")[2] or "root"


def _kind_of(location: str) -> Kind:
    if "://" not in location:
        return Kind.FOLDER
    if re.fullmatch(r"s3://[\w.-]+(/[^?]*)?", location):
        return Kind.BUCKET
    _check_url(location, "the source", ", or s3://bucket/prefix with its credentials in AWS_* variables")
    return Kind.XYZ if re.search(r"\{[^}]*\}", secrets.VARIABLE.sub("", location)) else Kind.STAC


def _check_url(url: str, what: str, otherwise: str = "") -> None:
    try:
        parts = urlsplit(url)
        is_good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_good = False
    if not is_good:  # the message leaves it out, since it may hold a secret
        raise BadInput(f"{what}: must be an http or https URL{otherwise}")
    secrets.check_url(url)
