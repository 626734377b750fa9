"""Settings, from ROADSTREAM_* environment variables."""

from pathlib import Path

import platformdirs
from pydantic import Field, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..optimizer.errors import BadInput

DATA = platformdirs.user_data_path("roadstream")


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
    tile_cache_mb: PositiveInt = 256

    @field_validator("home", "model")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @property
    def imagery(self) -> Path:
        """The folder of uploads."""
        return self.home / "imagery"

    @property
    def tile_field_names(self) -> list[str]:
        return [name.strip() for name in self.tile_fields.split(",") if name.strip()]

    def for_demo(self) -> "Settings":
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
