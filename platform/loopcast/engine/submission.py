"""A cluster's queue of jobs, through Ray's Jobs API."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.urls import redact_secrets, require_no_credentials
from loopcast.engine.ray_compat import create_job_client

_DEFAULT_ADDRESS = "http://127.0.0.1:8265"
_REQUEST_TIMEOUT_SECONDS = 60
_STATES = {"PENDING": "pending", "RUNNING": "running", "SUCCEEDED": "finished", "STOPPED": "cancelled"}


@dataclass(frozen=True)
class Submission:
    """A job on a cluster. `submitted` and `ended` are Unix times, and `message` is Ray's status message."""

    id: str
    state: str
    run: str
    store: str
    submitted: int
    ended: int | None
    exit_code: int | None
    message: str

    @property
    def is_finished(self) -> bool:
        return self.state not in ("pending", "running")


class JobQueue:
    """A client of the Jobs API at `address`, the URL of Ray's dashboard.

    The token comes from $RAY_AUTH_TOKEN, the file at $RAY_AUTH_TOKEN_PATH, or ~/.ray/auth_token.
    """

    def __init__(self, address: str | None) -> None:
        environment_addresses = [
            os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")
        ]
        address = address or next(
            (url for url in environment_addresses if url.startswith("http")), _DEFAULT_ADDRESS
        )
        if "://" not in address:
            address = f"http://{address}"
        self.address = require_no_credentials(address).rstrip("/")
        if not self.address.startswith(("http://", "https://")):
            raise InputError(f"--address is the URL of Ray's dashboard, such as {_DEFAULT_ADDRESS}.")
        with self._translate_errors():
            self._client: JobSubmissionClient = create_job_client(self.address, _REQUEST_TIMEOUT_SECONDS)

    def submit(self, command: str, run: str, store: str) -> str:
        """Start the shell `command` on the head, and return the job's id. No environment variable is sent.

        `run` and `store` are recorded as the job's metadata.
        """
        with self._translate_errors():
            return self._client.submit_job(entrypoint=command, metadata={"run": run, "store": store})

    def list_jobs(self) -> list[Submission]:
        """List the jobs that loopcast submitted, oldest first."""
        with self._translate_errors():
            jobs = [job for job in self._client.list_jobs() if job.submission_id and _is_loopcast_job(job)]
        return sorted(map(_make_submission, jobs), key=lambda job: job.submitted)

    def get_job(self, id: str) -> Submission:
        for job in self.list_jobs():
            if job.id == id:
                return job
        raise InputError(f"The cluster at {self.address} has no job {id!r}. See `loopcast status`.")

    def read_log(self, job: Submission) -> str:
        with self._translate_errors():
            return redact_secrets(self._client.get_job_logs(job.id))

    def stop(self, job: Submission) -> None:
        with self._translate_errors():
            self._client.stop_job(job.id)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError as error:
            raise LoopcastError(
                f"The cluster at {self.address} refuses the token. Set RAY_AUTH_TOKEN to the cluster's, "
                "or put it in ~/.ray/auth_token, and check --address."
            ) from error
        except (OSError, RuntimeError, KeyError) as error:
            raise LoopcastError(
                f"No Ray cluster answers at {self.address} ({redact_secrets(str(error))[:200].strip()}). "
                "Check --address, and any tunnel to the cluster, such as `ray dashboard cluster.yaml`."
            ) from error


def _is_loopcast_job(job: Any) -> bool:
    return {"run", "store"} <= set(job.metadata or ())


def _make_submission(job: Any) -> Submission:
    return Submission(
        job.submission_id,
        _STATES.get(job.status.value, "failed"),
        job.metadata["run"],
        job.metadata["store"],
        job.start_time // 1000,
        job.end_time and job.end_time // 1000,
        job.driver_exit_code,
        redact_secrets(job.message or ""),
    )
