"""What a browser opens: the viewer and the API's documentation. Neither needs another host."""

from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_swagger import patch_fastapi  # type: ignore[import-untyped]

from .ogc_features import landing_page

VIEWER = Path(__file__).parents[1] / "viewer"
# The page holds the token, so it runs nothing but its own files.
VIEWER_POLICY = "default-src 'self'; img-src 'self' data: blob:; worker-src 'self' blob:; frame-ancestors 'none'"
REVALIDATE = {"Cache-Control": "no-cache"}  # or a browser may mix the modules of two releases


class _ViewerFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(REVALIDATE)
        return response


def root(request: Request, f: Literal["html", "json"] | None = None) -> Response:
    """The viewer, or for a client that asks for JSON, the landing page of the OGC API."""
    accept, headers = request.headers.get("accept", ""), {"Vary": "Accept", **REVALIDATE}
    if f == "json" or (f is None and "json" in accept and "text/html" not in accept):
        return JSONResponse(landing_page(request), headers=headers)
    return FileResponse(VIEWER / "index.html", headers={"Content-Security-Policy": VIEWER_POLICY, **headers})


def add_pages(app: FastAPI) -> None:
    app.get("/", summary="The viewer, or the OGC API's landing page")(root)
    app.mount("/viewer", _ViewerFiles(directory=VIEWER))
    # Its own default would keep the token in the browser's storage for good.
    patch_fastapi(app, redirect_from_root_to_docs=False, swagger_ui_parameters={"persistAuthorization": False})


def own_paths(app: FastAPI) -> list[str]:
    """Those in the API's description, and those that it leaves out."""
    return [*app.openapi()["paths"], "/tiles", "/metrics", "/viewer", "/docs", "/swagger", "/openapi.json"]
