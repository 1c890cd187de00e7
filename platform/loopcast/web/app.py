"""Construction of the web app, its server and its listening socket."""

import socket

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from loopcast.core.errors import InputError
from loopcast.core.version import __version__
from loopcast.web import endpoints, pages
from loopcast.web.access_control import AccessMiddleware
from loopcast.web.error_responses import register_error_handlers
from loopcast.web.site import Site


def create_app(site: Site) -> FastAPI:
    """Create the ASGI app with the pages, the JSON API and access control."""
    # FastAPI's own documentation pages are disabled, because they load scripts from the internet.
    app = FastAPI(title="loopcast", version=__version__, docs_url=None, redoc_url=None)
    app.state.site = site
    app.include_router(endpoints.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(packages=[("loopcast.web", "static")]))
    app.add_middleware(AccessMiddleware, site.access, site.limits)
    register_error_handlers(app, site.store.directory.url)
    return app


def create_server(site: Site) -> uvicorn.Server:
    """Create a server for the app. Pass it a socket from `open_listening_socket` to run it."""
    config = uvicorn.Config(create_app(site), log_level="warning", ws="none", timeout_graceful_shutdown=2)
    return uvicorn.Server(config)


def open_listening_socket(host: str, port: int) -> tuple[socket.socket, str]:
    """Bind to `host` and `port`, where 0 selects a free port. Return the socket and the server's URL."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port} ({cause}). Check --host and --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Nagle's algorithm adds 40 ms a response
    url_host = f"[{host}]" if is_ipv6 else host
    if host in ("", "0.0.0.0", "::"):
        url_host = socket.gethostname()
    return listener, f"http://{url_host}:{listener.getsockname()[1]}/"
