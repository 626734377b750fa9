"""Install programs from conda-forge, once for all of a user's maps."""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from ..optimizer.errors import RoadstreamError
from .locks import locked

# A cluster opens only with the major version that made it.
PACKAGES = ["postgis=3.6.3", "postgresql=18"]


def postgres_programs() -> Path:
    """The folder that holds `initdb` and `pg_ctl`."""
    return conda_programs(PACKAGES, "PostGIS", ". To use your own, set ROADSTREAM_DATABASE_URL")


def conda_programs(packages: Sequence[str], title: str = "", hint: str = "") -> Path:
    """The folder that holds these packages' programs."""
    title = title or ", ".join(packages)
    # PostgreSQL will not run as root, and root's own folders are closed to the user that it runs as.
    cache = Path("/var/cache/roadstream") if os.geteuid() == 0 else platformdirs.user_cache_path("roadstream")
    prefix = cache / "-".join(packages).replace("=", "")
    complete = prefix / ".complete"
    if not complete.exists():
        umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with locked(cache / "install.lock"):
                if not complete.exists():
                    print(f"Installing {title} (first run only)", file=sys.stderr)
                    shutil.rmtree(prefix, ignore_errors=True)
                    asyncio.run(_install(packages, prefix, cache / "packages", title, hint))
                    complete.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


async def _install(packages: Sequence[str], prefix: Path, downloads: Path, title: str, hint: str) -> None:
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    except Exception as error:  # rattler's errors share no base
        raise RoadstreamError(f"{title} cannot be installed from conda-forge: {error}{hint}") from error
