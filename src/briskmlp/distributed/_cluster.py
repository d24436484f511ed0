"""Reaching a cluster, and waiting on it without waiting for ever."""

import asyncio
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from .._errors import InputError
from .._version import __version__

CONNECT_SECONDS = 4.0
WORKER_SECONDS = 60.0  # for a first worker to join, or for one to replace the last


@contextmanager
def connected(address: str) -> Iterator[Client]:
    if not address.strip():  # Dask would take its configured address, or start a cluster
        raise InputError("The scheduler's address is empty. Give one such as tcp://HOST:8786.")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, OverflowError, ImportError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check that `dask scheduler` "
            "is running, and give the address that it prints, such as tcp://HOST:8786."
        ) from None
    with client:
        require_workers(client)
        yield client


def workers_of(client: Client) -> dict[str, int]:
    """Each worker's address and threads. Waits a while if there are none."""
    give_up, demand = time.monotonic() + WORKER_SECONDS, None
    while not (threads := _ask_threads(client)):
        demand = demand or submit(client, int)  # an adaptive cluster grows only for a waiting task
        if time.monotonic() > give_up:
            raise InputError(
                f"The Dask scheduler has had no workers for {WORKER_SECONDS:g} s. Start some with "
                "`dask worker ADDRESS`."
            )
        time.sleep(0.1)
    return dict(sorted(threads.items()))


def require_workers(client: Client) -> None:
    """Wait for workers, and refuse any that lack briskmlp or have another version of it."""
    workers_of(client)

    def version() -> str:  # nested, so that it is sent whole and needs no briskmlp to unpickle
        try:
            return f"briskmlp {__import__('briskmlp').__version__}"
        except ImportError:
            return "no briskmlp"

    for worker, found in client.run(version, on_error="ignore").items():
        if found != f"briskmlp {__version__}":
            raise InputError(
                f"The Dask worker {worker} has {found}, and the client has briskmlp "
                f"{__version__}. Install the same version on all of them."
            )


def _ask_threads(client: Client) -> dict[str, int]:
    if client.status != "running":
        raise _lost()
    try:
        return client.nthreads()
    except OSError:
        raise _lost() from None


def _lost() -> InputError:
    return InputError("The Dask client is closed, or has lost its scheduler. Connect it again.")


def submit(client: Client, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
    """As `client.submit`, without hashing the arguments or a warning when they are a model."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False, **options)


def in_groups(futures: Sequence[Future], size: int) -> list[Sequence[Future]]:
    return [futures[start : start + size] for start in range(0, len(futures), size)]


class WorkerLeftError(Exception):
    """Tasks were tied to a worker that is gone, so they will never run."""


def results(client: Client, futures: Sequence[Future], tied_to: Sequence[str] = ()) -> list[Any]:
    """Wait for the futures and fetch their values, watching the workers all the while.

    Dask redoes the work of a worker that dies, even work that was done but not yet fetched. If
    that work is tied to the worker, it waits for ever.
    """
    if client.status != "running":
        raise _lost()
    gather = client.gather(list(futures), asynchronous=True)
    loop: Any = client.loop
    gathering = asyncio.run_coroutine_threadsafe(gather, loop.asyncio_loop)
    try:
        while not wait([gathering], timeout=2).done:
            if not workers_of(client).keys() >= set(tied_to):
                raise WorkerLeftError
        return gathering.result()
    except KilledWorker as error:
        raise InputError(
            f"Workers died again and again on the task {error.task}, most likely for want of "
            "memory. Give them more, add workers, or use smaller partitions."
        ) from None
    except (FutureCancelledError, CancelledError):
        raise _lost() from None
    finally:
        gathering.cancel()
