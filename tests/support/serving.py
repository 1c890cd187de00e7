"""The web app on a free port of 127.0.0.1, in a thread of this process."""

import threading
from contextlib import contextmanager

import httpx

from loopcast.core.notes import Notes
from loopcast.store.store import Store
from loopcast.web.access_control import Access
from loopcast.web.app import create_server, open_listening_socket
from loopcast.web.request_limits import Limits
from loopcast.web.site import InputFiles, Site


@contextmanager
def start_server(store, token=None, limits=None, **input_files):
    """Yield an HTTP client of a running server. `limits` overrides fields of `Limits`."""
    limits = Limits(**limits or {})
    server = create_server(
        Site(Store(store), InputFiles(**input_files), Access(token=token), limits, Notes())
    )
    listener, url = open_listening_socket("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
