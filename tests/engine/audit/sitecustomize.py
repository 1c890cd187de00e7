"""Records, in every Python process that has this folder on its path, each host that it looks up or uses."""

import os
import sys

_JOURNAL = os.environ["AUDIT_JOURNAL"]


def _record_host(event, arguments):
    host = None
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    if host is not None:
        with open(_JOURNAL, "a") as journal:
            journal.write(f"{event} {host}\n")


sys.addaudithook(_record_host)
with open(_JOURNAL, "a") as _journal:
    _journal.write(f"process {os.getpid()}\n")
