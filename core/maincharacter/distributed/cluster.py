"""Running jobs on Ray Data, with a worker on each core of the cluster.

Workers only compute. The driver alone writes, so the workers of a killed run can add nothing.
"""

import logging
import math
import os
import pickle
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from maincharacter.distributed.backlog import MAX_JOB_PHOTOS, Backlog, pack, unpack
from maincharacter.errors import MainCharacterError

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Under `uv run`, Ray would upload the current folder, photos and all, to every machine.
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"

import ray
import ray.data

if TYPE_CHECKING:
    from maincharacter.distributed.worker import Runner, Task, Worker

_JOBS_PER_WORKER = 32  # so that few cores are idle while the last jobs finish
_MIN_JOB_PHOTOS = 8
_RETRIES = 2


@contextmanager
def connect(
    address: str, make_worker: Callable[[], "Worker"], workers: int | None
) -> Iterator["Runner"]:
    """Join a running cluster. `workers` is by default one for each of its cores."""
    # Anything else would have Ray start a cluster of its own, or a client, which Ray Data lacks.
    if not re.fullmatch(r"auto|([\w.-]+|\[[\da-fA-F:]+\]):\d+", address):
        raise MainCharacterError("expected auto or HOST:PORT of a running cluster after --ray")
    # Ray logs the command line, where a URL can hold credentials.
    ray._raylet.setproctitle("maincharacter detect")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise MainCharacterError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.max_errored_blocks = -1  # `_run` tries the jobs again that did not come back
        if not (workers := workers or int(ray.cluster_resources().get("CPU", 0))):
            raise MainCharacterError(f"the Ray cluster at {address} has no cores; give --workers")
        # By reference, since Ray Data logs an operator's arguments.
        yield partial(_run, [ray.put(pickle.dumps(make_worker))], workers)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise MainCharacterError(f"the Ray cluster at {address} failed: {cause}") from error
    finally:
        ray.shutdown()


def _run(setup: list[Any], workers: int, task: "Task", backlog: Backlog) -> Iterator[Any]:
    """Jobs whose workers keep dying are cut smaller, until the photo to blame is alone."""
    share = len(backlog) // (workers * _JOBS_PER_WORKER)
    size, queued = min(max(share, _MIN_JOB_PHOTOS), MAX_JOB_PHOTOS), 2
    while backlog:
        waiting = dict(enumerate(map(pack, backlog.jobs(size))))
        jobs = [{"number": number, "job": job} for number, job in waiting.items()]
        pool = ray.data.ActorPoolStrategy(
            size=min(workers, len(jobs)), max_tasks_in_flight_per_actor=queued
        )
        results = ray.data.from_items(jobs, override_num_blocks=len(jobs)).map(
            _Actor,
            fn_constructor_args=(setup, pickle.dumps(task)),
            compute=pool,
            num_cpus=1,
            max_task_retries=_RETRIES,
        )
        for row in results.iter_rows():
            if row["error"]:
                raise MainCharacterError(row["error"])
            if waiting.pop(row["number"], None):
                yield pickle.loads(row["result"])
        backlog = Backlog(entry for job in waiting.values() for entry in unpack(job))
        if size == 1:
            yield from (entry for (entry,) in backlog.jobs(1))
            return
        # No job waits on a worker now, where it would be lost along with the one that runs.
        size, queued = math.ceil(size / _JOBS_PER_WORKER), 1


class _Actor:
    """Errors return as text, so that only a worker's death makes a job go missing."""

    def __init__(self, setup: list[Any], task: bytes) -> None:
        os.environ.setdefault("POLARS_MAX_THREADS", "1")  # before unpickling imports it
        self._setup, self._task = setup[0], task
        self._worker: Worker | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        result, cause = b"", ""
        try:
            self._worker = self._worker or pickle.loads(ray.get(self._setup))()
            result = pickle.dumps(pickle.loads(self._task)(self._worker, unpack(row["job"])))
        except Exception as error:
            cause = str(error) if isinstance(error, MainCharacterError) else repr(error)
            cause = f"the worker on {socket.gethostname()}: {cause}"
        return {"number": row["number"], "result": result, "error": cause}
