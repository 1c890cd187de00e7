"""Checks of a request's host name, origin, token and body size."""

import hmac
import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from fastapi import HTTPException, Request
from fastapi.responses import RedirectResponse, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loopcast.core.errors import InputError
from loopcast.web.error_responses import is_page_request, make_error_response
from loopcast.web.request_limits import Limits

_FORM_OVERHEAD_BYTES = 100_000  # allowed beyond each limit, for form fields
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


def _parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _parse_ip_address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


@dataclass(frozen=True)
class Access:
    """Who may use a server.

    Attributes
    ----------
    host : the address that it listens on
    token : the secret that clients must present; None only if all names are loopback
    allowed_hosts : other host names by which clients reach it
    """

    host: str = "127.0.0.1"
    token: str | None = None
    allowed_hosts: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.token is not None and not self.token.strip():
            raise InputError(
                "The value of --token or LOOPCAST_TOKEN is empty. Give a secret, such as the output of "
                "`openssl rand -hex 16`. To serve on loopback without one, omit the option and the variable."
            )
        for host in (self.host, *self.allowed_hosts):
            if self.token is None and not _is_loopback(host):
                raise InputError(
                    f"Other machines could reach the store through {host or 'every address'}. Give a secret "
                    "with --token or LOOPCAST_TOKEN, such as the output of `openssl rand -hex 16`."
                )

    def is_allowed_host(self, host_header: str) -> bool:
        """Return whether a Host header names this server. Other names indicate DNS rebinding."""
        header = host_header.lower()
        host = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
        if _is_loopback(host) or host in map(str.lower, (self.host, *self.allowed_hosts)):
            return True
        if _is_loopback(self.host):
            return False
        return _parse_ip_address(host) is not None or host == socket.gethostname().lower()

    def is_token(self, candidate: bytes) -> bool:
        """Compare `candidate` with the token in constant time."""
        return hmac.compare_digest(candidate, (self.token or "").encode())

    @property
    def cookie(self) -> tuple[str, str]:
        """The name and value of the session cookie. Both derive from the token, so servers do not clash."""
        digest = hmac.new((self.token or "").encode(), b"loopcast browser", "sha256").hexdigest()
        return f"loopcast-{digest[:8]}", digest[8:]

    def is_authorized(self, request: Request) -> bool:
        """Return whether `request` has the bearer token or the session cookie, or needs neither."""
        if self.token is None:
            return True
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(token.encode("latin-1"))
        name, value = self.cookie
        return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())


def _is_cross_site(request: Request) -> bool:
    """Detect a request from another site's page. Clients other than browsers send neither header."""
    if fetch_site := request.headers.get("sec-fetch-site"):
        return fetch_site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _redirect_to_login(request: Request) -> Response:
    """Redirect with a relative URL, passing the requested page as `next`."""
    page = request.scope["path"].removeprefix("/") or "./"
    target = f"{page}?{request.url.query}" if request.url.query else page
    return RedirectResponse(f"login?{urlencode({'next': target})}", 303)


@dataclass(frozen=True)
class AccessMiddleware:
    """Rejects a request before its body is read, and adds security headers to every response."""

    app: ASGIApp
    access: Access
    limits: Limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        path_limits = {"/api/upload": self.limits.upload_bytes, "/login": 0}
        documented_limit = path_limits.get(scope["path"], self.limits.body_bytes)
        max_bytes = documented_limit + _FORM_OVERHEAD_BYTES
        size_message = f"The request exceeds the limit of {documented_limit / 1e6:g} MB. Send it in parts."
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, size_message)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _SECURITY_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        rejection = self._check_access(request)
        if rejection is None and int(request.headers.get("content-length", 0)) > max_bytes:
            rejection = make_error_response(request, 413, size_message)
        return await (rejection or self.app)(scope, receive_within_limit, send_with_headers)

    def _check_access(self, request: Request) -> Response | None:
        """Return the response that rejects `request`, or None if it may proceed."""
        path = request.scope["path"]
        if not self.access.is_allowed_host(request.headers.get("host", "")):
            message = "The server is not known by this name. Start it with --allow-host NAME."
            return make_error_response(request, 400, message)
        if request.method not in ("GET", "HEAD") and _is_cross_site(request):
            return make_error_response(request, 403, "Requests from other sites' pages are refused.")
        if path == "/login" or path.startswith("/static/") or self.access.is_authorized(request):
            return None
        if path.count("/") == 1 and is_page_request(request):
            return _redirect_to_login(request)
        message = "This server needs its token. Sign in, or send `Authorization: Bearer TOKEN`."
        response = make_error_response(request, 401, message)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response
