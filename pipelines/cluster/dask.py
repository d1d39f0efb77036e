"""Preparation of a Dask cluster for a job."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import distributed
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dask.dask_runner import DaskOptions
from distributed.comm.core import connect

from pipelines.cluster.checks import CONNECT_TIMEOUT_SECONDS
from pipelines.cluster.dask_plugins import create_plugins
from schemas.codes import UsageError
from transforms.configuration.s3_flags import build_s3_environment

_DEFAULT_PARTITION_SIZE = 8


@contextmanager
def provision_cluster(options: PipelineOptions, wheel: Path) -> Iterator[int]:
    """Send `wheel` and the --s3_… flags to the scheduler and to all current and future workers.

    Yields the thread count to plan for: that of the cluster, or --dask_npartitions if it is larger.
    """
    dask = options.view_as(DaskOptions)
    timeout = dask.timeout if isinstance(dask.timeout, int) else CONNECT_TIMEOUT_SECONDS
    with _connect_client(dask, timeout) as client:
        dask.address, dask.scheduler_file = client.scheduler.address, None
        if not dask.npartitions:
            dask.partition_size = dask.partition_size or _DEFAULT_PARTITION_SIZE
            _wait_for_worker(client, timeout)
        try:
            for plugin in create_plugins(client.id, wheel, build_s3_environment(options.get_all_options())):
                client.register_plugin(plugin, name=client.id)
        except PermissionError as error:
            raise UsageError(str(error)) from None
        yield max(sum(client.nthreads().values()), dask.npartitions or 1)


def _connect_client(dask: DaskOptions, timeout: int) -> Any:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It logs a disconnection with tracebacks.
    client_options: dict[str, Any] = {"timeout": timeout, "set_as_default": False}
    if dask.address is None and dask.scheduler_file is None:  # Dask starts a local cluster.
        logging.getLogger("distributed").setLevel(logging.WARNING)
        return distributed.Client(**client_options, dashboard_address=None)  # type: ignore[no-untyped-call]
    if not (location := dask.address or dask.scheduler_file):
        raise UsageError("The Dask scheduler's address is empty. Name none to have a cluster started on this machine.")
    try:
        address = dask.address or json.loads(Path(location).read_text("utf-8"))["address"]
        asyncio.run(asyncio.wait_for(_probe_scheduler(address := address.strip().rstrip("/")), timeout))
        return distributed.Client(address, **client_options)  # type: ignore[no-untyped-call]
    except Exception as error:  # The exception type depends on the address and on the server that responds.
        raise UsageError(f"No Dask scheduler answers at {location}. {error}".strip()) from None


async def _probe_scheduler(address: str) -> None:
    """Perform the handshake. A client would block indefinitely on another type of server, such as the dashboard."""
    security = distributed.Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    connection = await connect(address, **security)  # type: ignore[no-untyped-call]
    await connection.close()


def _wait_for_worker(client: Any, timeout: int) -> None:
    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError:
        raise UsageError(
            f"The Dask scheduler at {client.scheduler.address} has no workers. "
            "If they will come later, give the number of their threads as --dask_npartitions."
        ) from None
