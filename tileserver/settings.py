"""Settings, from ROADSTREAM_* environment variables."""

import re
from pathlib import Path

import platformdirs
from pydantic import (
    Field,
    HttpUrl,
    NonNegativeInt,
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
    max_upload_mb: PositiveInt = 4096
    root_path: str = ""
    trusted_proxies: str = "127.0.0.1,::1"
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
    def imagery(self) -> Path:
        """The folder of uploads."""
        return self.home / "imagery"

    @property
    def tile_field_names(self) -> list[str]:
        return [name.strip() for name in self.tile_fields.split(",") if name.strip()]

    def for_demo(self) -> Settings:
        """The demo's simulated history stays out of the user's own map, unless they name a home for it."""
        if "home" in self.model_fields_set:
            return self
        return self.model_copy(update={"home": DATA / "demo", "database_url": None})


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"ROADSTREAM_{str(problem['loc'][0]).upper()}: {problem['msg']}") from None
