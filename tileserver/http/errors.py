"""One table from exceptions to HTTP statuses."""

import psycopg
import sqlalchemy
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...optimizer.errors import BadInput, NotFound, Refused, RoadstreamError, TooLarge

STATUSES: dict[type[Exception], int] = {
    TooLarge: 413,
    BadInput: 400,
    NotFound: 404,
    Refused: 409,
    psycopg.OperationalError: 503,
    sqlalchemy.exc.OperationalError: 503,
}


async def error_response(_: Request, error: Exception) -> Response:
    status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    return JSONResponse(
        {"detail": str(error) if isinstance(error, RoadstreamError) else "the database is away"}, status
    )
