"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES

from ...db.tiles.grid import MEDIA_TYPE
from ..access import keyring, write_token
from ..purging import purging
from ..settings import Settings, load_settings
from ..store import open_store
from . import change_tiles, descriptions, events, imagery, metrics, ogc_features, ogc_tiles, pictures, queries, writes
from .dependencies import BEARER
from .errors import HANDLED, error_response, invalid_parameter
from .feed import Feed
from .guard import PrivateReads
from .pages import add_pages, own_paths
from .proxies import BehindProxy
from .tile_cache import tile_cache
from .tile_replies import EXPOSED
from .tile_route import TileRoute


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or load_settings()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        with open_store(settings) as store, purging(store):
            write_token(store)
            counters = metrics.Metrics()
            async with tile_cache(store, counters) as tiles, Feed(store) as feed, keyring(store) as keys:
                parts = {"store": store, "feed": feed, "tiles": tiles, "metrics": counters, "keyring": keys}
                yield parts | {"private_reads": settings.private_reads}

    app = FastAPI(
        title="Roadstream",
        version=version("roadstream"),
        description="Vector tiles are at `/tiles/{z}/{x}/{y}.mvt`.",
        lifespan=lifespan,
        dependencies=[BEARER] if settings.private_reads else [],
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    for module in (
        descriptions,
        queries,
        change_tiles,
        imagery,
        pictures,
        writes,
        events,
        ogc_features,
        ogc_tiles,
        metrics,
    ):
        app.include_router(module.router)
    add_pages(app)
    for kind in HANDLED:
        app.add_exception_handler(kind, error_response)
    app.exception_handler(RequestValidationError)(invalid_parameter)
    not_zipped = (*DEFAULT_EXCLUDED_CONTENT_TYPES, MEDIA_TYPE)  # a tile's ETag stands for the encoding that it chose
    app.add_middleware(GZipMiddleware, compresslevel=3, exclude_content_types=not_zipped)
    app.add_middleware(
        CORSMiddleware, allow_origins=["*"], allow_methods=["*"], allow_headers=["*"], expose_headers=EXPOSED
    )
    app.add_middleware(TileRoute)
    if settings.private_reads:
        app.add_middleware(PrivateReads)
    app.add_middleware(BehindProxy, settings=settings, own_paths=lambda: own_paths(app))
    return app
