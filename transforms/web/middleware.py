"""Handling common to all requests: the Host check, response headers, and error responses that leak no details."""

from collections.abc import Sequence

from flask import Flask, Response, current_app, g, jsonify, make_response, render_template, request
from werkzeug.exceptions import BadRequest, Gone, HTTPException, SecurityError, ServiceUnavailable, UnprocessableEntity

from schemas.codes import Code, InputError, RunError, UsageError
from schemas.search import QueryError
from transforms.search.rendering import NotAvailableError
from transforms.web.request_parameters import RequestParameters
from transforms.web.views import build_not_found

_LOOPBACK = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A cache would continue to serve a file after it is restricted.
    "Cache-Control": "no-store",
}


def install_middleware(app: Flask, public_hosts: Sequence[str]) -> None:
    app.config["TRUSTED_HOSTS"] = [*_LOOPBACK, *public_hosts]
    app.before_request(_read_parameters)
    app.after_request(_add_headers)
    app.register_error_handler(SecurityError, _handle_untrusted_host)
    app.register_error_handler(HTTPException, _build_error_response)
    app.register_error_handler(QueryError, lambda error: _build_error_response(BadRequest(str(error))))
    app.register_error_handler(NotAvailableError, lambda _: _build_error_response(build_not_found()))
    app.register_error_handler(InputError, _handle_input_error)
    for error_type in (RunError, UsageError, OSError):
        app.register_error_handler(error_type, _handle_storage_error)


def _read_parameters() -> None:
    g.parameters = RequestParameters()  # The error page needs defaults if parsing fails.
    if request.routing_exception is None:
        g.parameters = RequestParameters.parse_arguments(request.args)


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _handle_untrusted_host(_: SecurityError) -> Response:
    message = "The Host header is not trusted. Start the server with --public-url to add a host name.\n"
    return Response(message, 400, mimetype="text/plain")


def _handle_input_error(error: InputError) -> Response:
    if error.code in (Code.MISSING, Code.CHANGED, Code.UNREADABLE):
        return _build_error_response(Gone("The original file was changed or removed after it was read."))
    return _build_error_response(UnprocessableEntity("The file cannot be rendered or copied."))


def _handle_storage_error(error: Exception) -> Response:
    """Log `error` without returning it, since its message contains paths."""
    current_app.logger.error("%s", error)
    return _build_error_response(ServiceUnavailable("The documents are temporarily unavailable.", retry_after=30))


def _build_error_response(error: HTTPException) -> Response:
    is_api = request.path.startswith("/api/")
    body = jsonify(error=error.description) if is_api else render_template("error.html", error=error)
    headers = [(name, value) for name, value in error.get_headers() if name != "Content-Type"]
    return make_response(body, error.code or 500, headers)
