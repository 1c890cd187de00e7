"""Error responses: HTML for pages and JSON for the API, without the server's file paths."""

import re
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.urls import redact_secrets
from loopcast.web.field_errors import FieldError
from loopcast.web.messages import Problem
from loopcast.web.rendering import render_page

_DIRECTORY_PATTERN = re.compile(r"(?:\b\w{1,10}://|(?<![^\s'\"(=])/)(?:[\w.@+%~=-]+/)+")
_MAX_MESSAGE_LENGTH = 2_000  # characters; a message may quote the request


def remove_paths(text: str, store_url: str) -> str:
    """Replace `store_url` in `text` by "the store", and reduce other paths to their file names."""
    text = text.replace(store_url, "the store")[:_MAX_MESSAGE_LENGTH]
    return _DIRECTORY_PATTERN.sub("", redact_secrets(re.sub("^the store", "The store", text)))


def is_page_request(request: Request) -> bool:
    """Return whether a browser is navigating to a page, as opposed to calling the API."""
    return "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/")


def make_error_response(
    request: Request, status_code: int, detail: str, field: str | None = None, pair_index: int | None = None
) -> Response:
    """Make an HTML or JSON error response. JSON names the request's invalid `field` and `pair_index`."""
    detail = detail.encode(errors="replace").decode()  # JSON input may hold a lone surrogate
    if is_page_request(request):
        root = "../" * (request.scope["path"].count("/") - 1)
        return render_page("error", status_code, root, title=HTTPStatus(status_code).phrase, message=detail)
    problem = Problem(detail=detail, field=field, pair=pair_index)
    return JSONResponse(problem.model_dump(exclude_none=True), status_code)


def register_error_handlers(app: FastAPI, store_url: str) -> None:
    """Make `app` answer every exception through `make_error_response`."""

    @app.exception_handler(LoopcastError)
    async def handle_loopcast_error(request: Request, error: LoopcastError) -> Response:
        detail = remove_paths(str(error), store_url)
        if isinstance(error, FieldError):
            return make_error_response(request, 400, detail, error.field, error.pair_index)
        return make_error_response(request, 400 if isinstance(error, InputError) else 503, detail)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        first_error = error.errors()[0]
        location = first_error["loc"]
        field = [part for part in location if isinstance(part, str)][-1][:_MAX_MESSAGE_LENGTH]
        pair_index = next((part for part in location if isinstance(part, int) and "pairs" in location), None)
        return make_error_response(request, 422, f"{field}: {first_error['msg']}.", field, pair_index)

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        detail = "Nothing is served at this address." if error.detail == "Not Found" else error.detail
        response = make_error_response(request, error.status_code, detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def handle_unexpected_error(request: Request, error: Exception) -> Response:
        response = make_error_response(request, 500, "The server failed. Its terminal or log has the cause.")
        response.headers["Connection"] = "close"  # uvicorn drops the connection after logging the error
        return response
