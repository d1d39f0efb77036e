"""Dask plugins that install our code, and set a job's environment variables while its driver is connected."""

import asyncio
import io
import os
import sys
import zipfile
from pathlib import Path
from typing import Any

import distributed


def create_plugins(
    client_id: str, wheel: Path, variables: dict[str, str]
) -> tuple[distributed.SchedulerPlugin, distributed.WorkerPlugin]:
    """Return two plugins to register under the name `client_id`. They unregister when that client disconnects.

    Their classes are local so that they are pickled by value, since the cluster cannot import this module yet.
    Dask's upload plugins import from the zip file, so every worker process would recompile each module.
    """
    name, code = wheel.stem, wheel.read_bytes()

    def install_wheel(node: Any) -> None:
        if (directory := str(Path(node.local_directory, name))) not in sys.path:
            zipfile.ZipFile(io.BytesIO(code)).extractall(directory)
            sys.path.insert(0, directory)

    def list_job_variables(node: Any) -> list[dict[str, str]]:
        return [plugin.job_variables for plugin in node.plugins.values() if hasattr(plugin, "job_variables")]

    def set_environment(worker: Any) -> None:
        """Apply the variables of all active jobs. Jobs overlap, so the original values are saved once per worker."""
        original = vars(worker).setdefault("pagequarry_environment", {})
        original |= {variable: os.environ.get(variable) for variable in variables if variable not in original}
        for environment in (original, *list_job_variables(worker)):
            for variable, value in environment.items():
                if value is None:
                    os.environ.pop(variable, None)
                else:
                    os.environ[variable] = value

    class JobSchedulerPlugin(distributed.SchedulerPlugin):
        job_variables = variables

        async def start(self, scheduler: Any) -> None:
            if any(job_variables != variables for job_variables in list_job_variables(scheduler)):
                raise PermissionError("A job with other --s3_… flags is running on this cluster. Wait for it to end.")
            install_wheel(scheduler)

        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == client_id:
                scheduler.remove_plugin(client_id)
                if client_id in scheduler.worker_plugins:
                    self.removal = asyncio.ensure_future(scheduler.unregister_worker_plugin(None, client_id))

    class JobWorkerPlugin(distributed.WorkerPlugin):
        job_variables = variables

        def setup(self, worker: Any) -> None:
            install_wheel(worker)
            set_environment(worker)

        def teardown(self, worker: Any) -> None:
            set_environment(worker)

    return JobSchedulerPlugin(), JobWorkerPlugin()
