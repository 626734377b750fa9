"""Install PostgreSQL and PostGIS from conda-forge, once for all of a user's maps."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import platformdirs

from ..optimizer.errors import RoadstreamError
from .locks import locked

# A cluster opens only with the major version that made it.
PACKAGES = ["postgis=3.6.3", "postgresql=18"]


def postgres_programs() -> Path:
    """The folder that holds `initdb` and `pg_ctl`."""
    # PostgreSQL will not run as root, and root's own folders are closed to the user that it runs as.
    cache = Path("/var/cache/roadstream") if os.geteuid() == 0 else platformdirs.user_cache_path("roadstream")
    prefix = cache / "-".join(PACKAGES).replace("=", "")
    complete = prefix / ".complete"
    if not complete.exists():
        umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with locked(cache / "install.lock"):
                if not complete.exists():
                    print("Installing PostGIS (92 MB, first run only)", file=sys.stderr)
                    shutil.rmtree(prefix, ignore_errors=True)
                    asyncio.run(_install(prefix, cache / "packages"))
                    complete.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    except Exception as error:  # rattler's errors share no base
        raise RoadstreamError(
            f"PostGIS cannot be installed from conda-forge: {error}. To use your own, set ROADSTREAM_DATABASE_URL"
        ) from error
