"""Translating disk and S3 errors into messages with a cause and a remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from loopcast.core.errors import LoopcastError
from loopcast.core.urls import redact_secrets

_RESUME_HINT = "Finished runs are intact, and a job resumes with the same command."
_CREDENTIALS_HINT = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_FULL_MESSAGE = (
    f"there is no space left. Free some, with `loopcast clean` or `loopcast delete`. {_RESUME_HINT}"
)
_OUTAGE_MESSAGE = f"S3 does not answer. Check the network and AWS_ENDPOINT_URL. {_RESUME_HINT}"
_MESSAGES_BY_CODE = {
    code: message
    for codes, message in {
        "ENOSPC EDQUOT XMinioStorageFull XMinioAdminBucketQuotaExceeded QuotaExceeded": _FULL_MESSAGE,
        "NoSuchBucket InvalidBucketName ParamValidationError": (
            "there is no such bucket. Check its name and AWS_ENDPOINT_URL, or create it."
        ),
        "InvalidAccessKeyId SignatureDoesNotMatch ExpiredToken InvalidToken InvalidTokenId": (
            f"S3 does not accept the credentials. {_CREDENTIALS_HINT}."
        ),
        "NoCredentialsError PartialCredentialsError ProfileNotFound TokenRetrievalError": (
            f"no usable AWS credentials were found. {_CREDENTIALS_HINT}."
        ),
        "AccessDenied 403": f"S3 denies access. {_CREDENTIALS_HINT}, and the bucket's policy.",
    }.items()
    for code in codes.split()
}
_OUTAGE_CODES = {
    *("EndpointConnectionError", "ConnectTimeoutError", "HTTPClientError", "IncompleteReadError"),
    *("ClientPayloadError", "ClientConnectionError", "FSTimeoutError"),
    *("408", "429", "500", "502", "503", "504"),
}


class StoreError(LoopcastError):
    """The store is full, missing, forbidden or unreachable."""


class StorageFullError(StoreError):
    """The disk or the bucket's quota has no space left."""


class DamagedDataError(StoreError):
    """A stored array at `url` is missing, incomplete or corrupt."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url

    def __str__(self) -> str:
        return (
            f"{self.url} is damaged: a file of this array is missing or corrupt. "
            "Copy the run again, or replace it with --force."
        )


@contextmanager
def translate_storage_errors(location: str = "The store") -> Iterator[None]:
    """Re-raise a known disk or S3 error as a StoreError about `location`. Other errors propagate."""
    try:
        yield
    except LoopcastError:
        raise
    except Exception as error:
        messages = [_MESSAGES_BY_CODE[code] for code in _list_error_codes(error) if code in _MESSAGES_BY_CODE]
        if is_outage(error):
            messages.append(_OUTAGE_MESSAGE)
        if not messages:
            raise
        error_class = StorageFullError if messages[0] == _FULL_MESSAGE else StoreError
        raise error_class(redact_secrets(f"{location}: {messages[0]}")) from error


def is_outage(error: BaseException) -> bool:
    """Return whether `error` is a transient S3 failure, which a retry may resolve."""
    return not _OUTAGE_CODES.isdisjoint(_list_error_codes(error))


def _list_error_codes(error: BaseException | None) -> list[str]:
    """List the errno, S3 code, HTTP status and class names of `error` and of its causes."""
    codes: list[str] = []
    while error is not None:
        if isinstance(error, OSError):
            codes.append(errno.errorcode.get(error.errno or 0, ""))
        if isinstance(response := getattr(error, "response", None), dict):
            codes.append(response.get("Error", {}).get("Code", ""))
            codes.append(str(response.get("ResponseMetadata", {}).get("HTTPStatusCode")))
        codes += [error_class.__name__ for error_class in type(error).__mro__]
        if error.__cause__ is None and isinstance(error.__context__, LoopcastError):
            break  # that error was being handled, and did not cause this one
        error = error.__cause__ or error.__context__
    return codes
