"""Every refusal in one shape. None quotes the request at length."""

from collections.abc import Mapping
from typing import Any, Self

from fastapi import FastAPI, Request
from fastapi.exceptions import HTTPException, RequestValidationError
from fastapi.responses import JSONResponse

from newcomer.core.errors import InputError
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.schemas import ErrorResponse

_LONGEST = 600
_MEANINGS = {
    400: "The body is not JSON.",
    401: "The key is missing or wrong, or the token has expired.",
    403: "A token cannot do this, or the request comes from a site that is not allowed.",
    404: "There is no such item or user.",
    413: "The body is too large.",
    415: "The body is not marked as JSON.",
    422: "A field cannot be used.",
    429: "A token's person has sent too many requests.",
    503: "The database or the text model is away, or the service is too busy. Send it again.",
}


class NotFoundError(Exception):
    """Its argument is the field that names something unknown."""


class RefusedError(Exception):
    """For a request that may not reach its route."""

    def __init__(
        self, status: int, error: str, field: str | None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.response = error_response(status, error, field, **headers or {})

    @classmethod
    def unauthorised(cls, error: str) -> Self:
        return cls(401, error, "Authorization", {"WWW-Authenticate": "Bearer"})

    @classmethod
    def unavailable(cls, error: UnavailableError) -> Self:
        return cls(503, f"Try again, as {error}.", None, {"Retry-After": "1"})


def error_responses(*more: int) -> dict[int | str, dict[str, Any]]:
    """For the spec: the refusals of any route that takes a body, and `more`."""
    statuses = [status for status in _MEANINGS if status not in (404, 503) or status in more]
    return {
        status: {"model": ErrorResponse, "description": _MEANINGS[status]} for status in statuses
    }


def error_response(
    status: int, error: str, field: str | None = None, **headers: str
) -> JSONResponse:
    def short(text: str) -> str:
        return text[:_LONGEST].encode(errors="replace").decode()

    said = ErrorResponse(
        error=short(f"{field}: {error}" if field else error), field=field and short(field)
    )
    return JSONResponse(said.model_dump(exclude_none=True), status, headers)


def response_to(error: Exception) -> JSONResponse:
    """For what a route raises."""
    if isinstance(error, InputError):
        return error_response(422, f"{error.cause}. {error.cure}".rstrip(), error.argument)
    if isinstance(error, UnavailableError):
        return RefusedError.unavailable(error).response
    return error_response(500, "The service failed. Its log has the cause.")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            cause = f"{first['ctx']['error']}, at character {first['loc'][-1]}"
            return error_response(400, f"Input should be JSON ({cause}).", "body")
        path, cause = first["loc"][1:], first["msg"].removeprefix("Value error, ")
        # A rule about several fields names the one to mend.
        if isinstance(raised := first.get("ctx", {}).get("error"), InputError):
            path, cause = (*path, raised.argument), raised.cause
        return error_response(422, f"{cause}.", ".".join(str(part)[:50] for part in path) or "body")

    @app.exception_handler(InputError)
    @app.exception_handler(UnavailableError)
    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> JSONResponse:
        return response_to(error)

    @app.exception_handler(NotFoundError)
    async def unknown(_: Request, error: NotFoundError) -> JSONResponse:
        return error_response(404, "Nothing is held under this id.", str(error))

    @app.exception_handler(400)
    async def unreadable(_: Request, error: HTTPException) -> JSONResponse:
        return error_response(400, "Input should be JSON in UTF-8, and not deeply nested.", "body")

    @app.exception_handler(404)
    @app.exception_handler(405)
    async def no_such_route(_: Request, error: HTTPException) -> JSONResponse:
        cure = f"{error.detail}. The routes are in /openapi.json."
        return error_response(error.status_code, cure, None, **error.headers or {})
