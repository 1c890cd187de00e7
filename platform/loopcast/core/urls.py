"""Removal of credentials from text that is stored, logged or displayed."""

import os
import re

from loopcast.core.errors import InputError

ARCHIVE_SUFFIX = ".loopcast"
_USER_INFO = re.compile(
    r"(?<=://)(?:[^/\s]*|[^/\s:]*:(?!\d+/)\S*)@"
)  # a password may hold a slash; a port is none
_QUERY = re.compile(r"(://[^\s?]*\?)\S*=[^\s\"']*")
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "RAY_AUTH_TOKEN")
_MIN_SECRET_LENGTH = 8  # a shorter value would match ordinary words


def redact_secrets(text: str) -> str:
    """Replace URL user info, URL query strings and the values of secret environment variables with `***`."""
    for secret in (os.environ.get(name, "") for name in _SECRET_VARIABLES):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, "***")
    return _redact_urls(text)


def require_no_credentials(location: str) -> str:
    """Return `location`, or raise `InputError` if it has user info or a query string."""
    if (redacted_location := _redact_urls(location)) != location:
        raise InputError(
            f"{redacted_location} holds a login or a query string, which would be recorded with the results. "
            "Give credentials through the AWS settings, or download the file first."
        )
    return location


def _redact_urls(text: str) -> str:
    return _QUERY.sub(r"\1***", _USER_INFO.sub("***@", text))


def is_archive_location(reference: str) -> bool:
    """Return whether `reference` names a `.loopcast` file."""
    return reference.lower().endswith(ARCHIVE_SUFFIX)


def is_run_location(reference: str) -> bool:
    """Return whether `reference` is the path or URL of a run, and not a run's name."""
    return "/" in reference or is_archive_location(reference)
