"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from ...db.tiles import TileQueries
from ..access import write_token
from ..settings import Settings, load_settings
from ..store import open_store
from . import descriptions, imagery, queries, writes
from .errors import STATUSES, error_response
from .tile_cache import TileCache
from .tile_route import TileRoute

VIEWER = Path(__file__).parents[1] / "viewer"
# The page holds the token, so it runs nothing but its own files.
VIEWER_POLICY = "default-src 'self'; img-src 'self' data: blob:; worker-src 'self' blob:; frame-ancestors 'none'"


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or load_settings()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with open_store(settings) as store:
            write_token(store)
            async with TileQueries(store.conninfo, settings.tile_field_names) as tile_queries:
                yield {"store": store, "tiles": TileCache(tile_queries, settings.tile_cache_mb << 20)}

    app = FastAPI(
        title="Roadstream",
        version=version("roadstream"),
        description="Vector tiles are at `/tiles/{z}/{x}/{y}.mvt`.",
        lifespan=lifespan,
        redoc_url=None,
    )
    for module in (descriptions, queries, imagery, writes):
        app.include_router(module.router)
    app.mount("/viewer", StaticFiles(directory=VIEWER))
    for kind in STATUSES:
        app.add_exception_handler(kind, error_response)
    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(TileRoute)
    app.add_middleware(
        CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"], expose_headers=["ETag"]
    )

    @app.get("/", include_in_schema=False)
    def viewer() -> FileResponse:
        return FileResponse(VIEWER / "index.html", headers={"Content-Security-Policy": VIEWER_POLICY})

    return app
