"""Settings, from ROADSTREAM_* environment variables."""

import os
import re
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import (
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Secret,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..optimizer.errors import BadInput

DATA = platformdirs.user_data_path("roadstream")
PATH_PREFIX = r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/?"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTREAM_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default=DATA / "map")
    database_url: SecretStr | None = None
    token: SecretStr | None = None
    model: Path | None = None
    device: str = "auto"
    auto_accept: bool = False
    tile_fields: str = ""
    private_reads: bool = False
    max_upload_mb: PositiveInt = 4096
    max_queued_cells: PositiveInt = 50_000  # over 100,000 km² at most latitudes
    imagery_store: str | None = None  # a folder, or s3://bucket/prefix
    imagery_keep_days: PositiveFloat | None = None
    imagery_keep_gb: PositiveFloat | None = None
    imagery_cache_gb: PositiveFloat = 20
    log_format: Literal["json", "text"] | None = None
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    root_path: str = ""
    # uvicorn's own variable is the default, as it is for any application that uvicorn serves.
    trusted_proxies: str = Field(default_factory=lambda: os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1"))
    tile_cache_mb: NonNegativeInt = 256
    tile_store_zoom: int = Field(default=15, ge=-1, le=22)  # above it, a render costs little more than a look-up
    tile_cache_control: str = Field(default="no-cache", pattern=r"^[!-~]([ -~]*[!-~])?$")
    purge_url: Secret[HttpUrl] | None = None
    purge_token: SecretStr | None = None

    @field_validator("home", "model")
    @classmethod
    def _absolute(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        if info.field_name == "model" and str(path) in ("default", "fast"):
            return path
        return path and path.expanduser().absolute()

    @field_validator("imagery_store")
    @classmethod
    def _folder_or_bucket(cls, place: str | None) -> str | None:
        if place and "://" not in place:
            return str(Path(place).expanduser().absolute())
        if place and not re.fullmatch(r"s3://[\w.-]+(/[^?#]*)?", place):
            raise ValueError("must be a folder, or s3://bucket/prefix with the credentials in AWS_* variables")
        return place

    @field_validator("log_format", "log_level", mode="before")
    @classmethod
    def _any_case(cls, word: str | None) -> str | None:
        return word and word.lower()

    @field_validator("root_path")
    @classmethod
    def _prefix(cls, path: str) -> str:
        if not re.fullmatch(PATH_PREFIX, path):
            raise ValueError(f"{path!r} is not a path such as /maps/roads")
        return path.rstrip("/")

    @field_validator("purge_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not re.fullmatch(r"[!-~]+", token.get_secret_value()):
            raise ValueError("must be ASCII, without spaces")
        return token

    @property
    def imagery_bucket(self) -> str | None:
        return self.imagery_store if (self.imagery_store or "").startswith("s3://") else None

    @property
    def imagery(self) -> Path:
        """The folder from which uploads are read: the store itself, or this machine's copies from the bucket."""
        return self.home / "imagery-cache" if self.imagery_bucket else Path(self.imagery_store or self.home / "imagery")

    @property
    def tile_field_names(self) -> list[str]:
        return [name.strip() for name in self.tile_fields.split(",") if name.strip()]

    def for_demo(self) -> Settings:
        """The demo's simulated history stays out of the user's own map, unless they name a home for it."""
        if "home" in self.model_fields_set:
            return self
        return self.model_copy(update={"home": DATA / "demo", "database_url": None, "imagery_store": None})


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        name, cause = str(problem["loc"][0]).upper(), problem["msg"].removeprefix("Value error, ")
        raise BadInput(f"ROADSTREAM_{name}: {cause}") from None
