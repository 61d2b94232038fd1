"""Sending joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from meshcorr._support.extras import needs_extra
from meshcorr.errors import InputError


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Within this block joblib uses the Dask scheduler at this address; with None, nothing changes."""
    if scheduler is None:
        yield
        return
    with needs_extra("cluster", "--scheduler"):
        import dask
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: cannot be reached as a Dask scheduler ({error})") from None
    # Each job carries its shapes, so that workers need no shared disk; Dask would warn of every one.
    quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    with client, dask.config.set(quiet), joblib.parallel_config(backend="dask"):
        if sum(client.nthreads().values()) < 2:  # joblib would quietly do the work here
            raise InputError(f"{scheduler}: the cluster needs two or more worker threads; start its workers")
        yield
