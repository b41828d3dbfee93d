"""Ray's Jobs API, with one clear error for each way in which it fails."""

import asyncio
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from casa_cluster import ClusterError, ClusterJob, Unreachable, failure, launches
from casa_cluster.environment import is_plain_url

TIMEOUT_SECONDS = 60
_OVERRIDES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
_CHATTY = ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging")
_STATES = {
    "PENDING": "starting",
    "RUNNING": "running",
    "SUCCEEDED": "finished",
    "FAILED": "failed",
    "STOPPED": "cancelled",
}


class _Client(JobSubmissionClient):
    def _do_request(self, *args: Any, **kwargs: Any) -> requests.Response:
        """Ray's own requests wait for ever on a tunnel that has gone stale."""
        return super()._do_request(*args, timeout=TIMEOUT_SECONDS, **kwargs)


class Cluster:
    """The head at `address`. Ray's client finds the token where `ray up` left it."""

    def __init__(self, address: str) -> None:
        self.address = jobs_address(address)
        for name in _CHATTY:
            logging.getLogger(name).setLevel(logging.WARNING)
        with self._explained(), _without(_OVERRIDES):
            self._client = _Client(self.address)

    def submit(
        self, job_id: str, command: str, runtime_env: dict[str, Any], metadata: dict[str, str]
    ) -> None:
        with self._explained():
            self._client.submit_job(
                submission_id=job_id, entrypoint=command, runtime_env=runtime_env, metadata=metadata
            )

    def jobs(self) -> list[ClusterJob]:
        """The submitted jobs, oldest first."""
        with self._explained():
            listed = [each for each in self._client.list_jobs() if each.submission_id]
        return [_job(each) for each in sorted(listed, key=lambda each: each.start_time or 0)]

    def job(self, job_id: str) -> ClusterJob:
        with self._explained():
            return _job(self._client.get_job_info(job_id))

    def stop(self, job_id: str) -> None:
        with self._explained():
            self._client.stop_job(job_id)

    def logs(self, job_id: str) -> str:
        with self._explained():
            return str(self._client.get_job_logs(job_id))

    def follow(self, job_id: str, write: Callable[[str], object]) -> None:
        """Write the log from its start until the job ends."""

        self.job(job_id)  # The stream does not say why it is refused.

        async def stream() -> None:
            async for text in self._client.tail_job_logs(job_id):
                write(text)

        with self._explained():
            asyncio.run(stream())

    def launch_error(self) -> str | None:
        """Why the autoscaler's last try to start a worker failed, if it did."""
        head = {"filter_keys": "is_head_node", "filter_predicates": "=", "filter_values": "True"}
        # A head that has no autoscaler, or has just started, has no such log.
        with suppress(requests.RequestException, LookupError):
            listed = self._client._do_request("GET", "/api/v0/nodes", params=head).json()
            node = listed["data"]["result"]["result"][0]["node_id"]
            wanted = {"node_id": node, "filename": launches.LOG, "lines": launches.LINES}
            log = self._client._do_request("GET", "/api/v0/logs/file", params=wanted)
            return launches.last_error(log.text)
        return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:  # The reader of our output has gone, not the cluster.
            raise
        except AuthenticationError:
            raise ClusterError(
                f"the cluster at {self.address} refused this machine's token, or it has none. Put "
                "the output of `ray get-auth-token` on the head in ~/.ray/auth_token or "
                "RAY_AUTH_TOKEN. For a cluster without tokens, set RAY_AUTH_MODE=disabled"
            ) from None
        except (ConnectionError, requests.ConnectionError, requests.Timeout, aiohttp.ClientError):
            raise Unreachable(
                f"no Ray dashboard answers at {self.address}. If the cluster is up, forward the "
                "dashboard's port with `ray dashboard CLUSTER_FILE`"
            ) from None
        except (RuntimeError, KeyError, requests.RequestException) as error:
            cause = str(error).partition("\n")[0]
            if re.search(r"404: Job \S+ does not exist", cause):
                raise Unreachable(
                    f"the cluster at {self.address} does not know this job: "
                    "Ray forgets its jobs when the head restarts"
                ) from None
            raise ClusterError(f"Ray's Jobs API at {self.address} failed: {cause}") from None


def jobs_address(address: str) -> str:
    """The dashboard's URL. It is stored and printed, so it must hold no credentials."""
    url = (address if "://" in address else f"http://{address}").rstrip("/")
    if not is_plain_url(url):
        raise ClusterError(
            "--address must be the Ray dashboard's URL, such as http://127.0.0.1:8265, "
            "with no credentials in it"
        )
    return url


def _job(details: Any) -> ClusterJob:
    state, exit_status = _STATES[details.status.value], details.driver_exit_code
    note = failure(details.message or "", exit_status) if state == "failed" else None
    return ClusterJob(details.submission_id, state, note, exit_status, details.metadata or {})


@contextmanager
def _without(names: tuple[str, ...]) -> Iterator[None]:
    """Ray lets these variables override the address that it is given."""
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
