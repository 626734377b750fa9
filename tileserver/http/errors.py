"""One table from exceptions to HTTP statuses."""

from fastapi.exception_handlers import http_exception_handler, request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...db.jobs import QueueFull
from ...optimizer.errors import BadInput, NotFound, Refused, TooLarge
from ..outages import DATABASE_AWAY, DiskFull, Outage, outage_behind

STATUSES: dict[type[Exception], int] = {
    TooLarge: 413,
    BadInput: 400,
    NotFound: 404,
    Refused: 409,
    QueueFull: 429,
    DiskFull: 507,
    Outage: 503,
}
HANDLED: tuple[type[Exception], ...] = (*STATUSES, *DATABASE_AWAY)
RETRY_AFTER_S = {429: 60, 503: 5, 507: 60}


async def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return await http_exception_handler(request, error)
    cause = outage_behind(error, request.state.store.settings) or error
    if not (status := next((status for kind, status in STATUSES.items() if isinstance(cause, kind)), None)):
        raise error
    headers = {"Retry-After": str(RETRY_AFTER_S[status])} if status in RETRY_AFTER_S else None
    return JSONResponse({"detail": str(cause)}, status, headers)


async def invalid_parameter(request: Request, error: RequestValidationError) -> Response:
    """The OGC API has no 422: a bad value is a bad request, and a bad id names nothing."""
    if not request.scope["route"].path.startswith("/collections"):
        return await request_validation_exception_handler(request, error)
    fault = error.errors()[0]
    place, name = fault["loc"]
    return await error_response(request, (NotFound if place == "path" else BadInput)(f"{name}: {fault['msg']}"))
