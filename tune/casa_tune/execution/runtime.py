"""Starting Ray inside this process, or attaching to a cluster."""

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import casa
import casa_tune
from casa.errors import InputError
from casa_cluster.environment import has_code, runtime_env
from casa_cluster.processes import (
    NO_REPORTS,
    OBJECT_STORE_BYTES,
    children_deaf_to,
    environment,
    no_cloud_probe,
)
from casa_cluster.slurm.share import NO_MEMORY_MONITOR, allotted, on_node

# Ray reads a token once per process, so every start in this one must use the same.
_TOKEN = secrets.token_hex(32)


class SweepStopped(OSError):
    """The sweep cannot go on, for a reason outside its runs. What is in the store is kept."""


@contextmanager
def on_signals(handler: Callable[..., None]) -> Iterator[None]:
    """Send Ctrl-C, SIGTERM and a hang-up to `handler`. Only the main thread gets signals."""
    terminals = [stream for stream in (1, 2) if os.isatty(stream)]

    def hang_up(*arguments: object) -> None:
        # The shell and the kernel each send one, and the second must not cut the saving short.
        signal.signal(signal.SIGHUP, lambda *_: None)
        with Path(os.devnull).open("wb") as nowhere:
            for stream in terminals:  # Writing to a closed terminal fails.
                os.dup2(nowhere.fileno(), stream)
        handler(*arguments)

    handlers: dict[int, Callable[..., None]] = {}
    if threading.current_thread() is threading.main_thread():
        handlers = {signal.SIGINT: handler, signal.SIGTERM: handler}
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            handlers[signal.SIGHUP] = hang_up
    before = {number: signal.signal(number, own) for number, own in handlers.items()}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def check_address(address: str | None) -> None:
    if address and "://" in address:
        raise InputError(
            "--address takes `auto` or the head's HOST:PORT, on a machine of the cluster. "
            "From elsewhere, use `casa submit SPEC --address http://HOST:8265`"
        )


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Ray for the length of a block. A program that has started Ray itself keeps its own."""
    with environment(NO_REPORTS), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            if address:
                _attach(address)
            else:
                stack.enter_context(_embedded())
            stack.callback(ray.shutdown)
        stack.enter_context(on_signals(signal.default_int_handler))  # Ray has set its own.
        yield


@contextmanager
def _embedded() -> Iterator[None]:
    """A Ray that listens on loopback only, contacts nothing and leaves the home folder alone."""
    import ray
    from ray._private import ray_constants

    home = str(Path.home())
    token = os.environ.get("RAY_AUTH_TOKEN", _TOKEN)
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_TOKEN": token}
    cores, memory = _usable_cores(), None
    if on_node(os.environ):  # as in a job array
        share = allotted(os.environ)
        cores, memory, local = min(cores, share.cpus), share.memory, local | NO_MEMORY_MONITOR
    with ExitStack() as stack:
        stack.enter_context(environment(local))
        # Ray reads that switch when it is imported, which the user's program may have done.
        stack.callback(
            setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER
        )
        ray_constants.ENABLE_RAY_CLUSTER = False
        # Not under $TMPDIR: the paths of Ray's sockets must stay below 104 bytes.
        scratch = tempfile.TemporaryDirectory("", "casa-", "/tmp", ignore_cleanup_errors=True)
        folder = stack.enter_context(scratch)
        # A closing terminal hangs up on Ray's processes too.
        with environment(no_cloud_probe(Path(folder))), children_deaf_to(signal.SIGHUP):
            ray.init(
                address="local",
                num_cpus=cores,
                include_dashboard=False,
                object_store_memory=OBJECT_STORE_BYTES,
                runtime_env={"env_vars": {"HOME": home}},
                log_to_driver=False,
                logging_level=logging.ERROR,
                _memory=memory,
                _temp_dir=f"{folder}/ray",  # Ray opens its own folder to everyone.
            )
        yield


def _usable_cores() -> int:
    """Ray knows of a container's quota, but not of `taskset` or Slurm's pinning."""
    from ray._private.utils import get_num_cpus

    quota = int(get_num_cpus())
    return min(quota, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else quota


def _attach(address: str) -> None:
    import ray

    # A job brings its own code. Otherwise send this copy, so that all nodes run the same.
    try:
        ray.init(
            address=address,
            runtime_env=None if has_code() else runtime_env([casa, casa_tune]),
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except ray.exceptions.AuthenticationError:
        raise InputError(
            f"the cluster at {address} refused the token: set RAY_AUTH_TOKEN to the cluster's"
        ) from None
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"cannot attach to a Ray cluster at {address}: {error}") from None
