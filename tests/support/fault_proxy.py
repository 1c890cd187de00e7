"""An HTTP proxy on loopback that injects faults between an S3 client and a test's own S3 server."""

import re
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Fault:
    """The response to the next `count` requests whose "METHOD /path?query" matches `pattern`."""

    pattern: str
    status: int
    count: float = 1
    body: bytes = b""
    is_forwarded: bool = False  # whether the server still performs the request


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.take_fault()
        if fault is None or fault.is_forwarded:
            with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
                headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
                upstream.request(self.command, self.path, body, headers)
                response = upstream.getresponse()
                reply = (response.status, response.getheaders(), response.read())
        if fault:
            reply = (fault.status, [("Content-Length", len(fault.body))], fault.body)
        self.send_reply(*reply)

    def take_fault(self):
        with self.server.lock:
            for fault in self.server.faults:
                if fault.count > 0 and re.search(fault.pattern, f"{self.command} {self.path}"):
                    fault.count -= 1
                    return fault
        return None

    def send_reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


for _method in ("GET", "HEAD", "PUT", "POST", "DELETE"):
    setattr(_Handler, f"do_{_method}", _Handler.forward_request)


@contextmanager
def start_fault_proxy(endpoint_url):
    """Yield the proxy's URL, and the list of `Fault`s that it applies, which starts empty."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream_port = urlsplit(endpoint_url).port
        server.faults = []
        server.lock = threading.Lock()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.faults
        finally:
            server.shutdown()
