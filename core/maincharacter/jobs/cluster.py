"""Running jobs on Ray Data, with a worker on each core of the cluster.

Workers only compute. The driver alone writes, so the workers of a killed run can add nothing.
"""

import logging
import math
import os
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from maincharacter.errors import MainCharacterError
from maincharacter.jobs.attempts import Attempts
from maincharacter.jobs.backlog import MAX_JOB_PHOTOS, Backlog, Entry, Job, pack, unpack

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Under `uv run`, Ray would upload the current folder, photos and all, to every machine.
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")  # each waits 40 s for a dead cluster

import ray
import ray.data
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from setproctitle import setproctitle

if TYPE_CHECKING:
    from maincharacter.jobs.worker import Runner, Task, Worker

_JOBS_PER_WORKER = 32  # so that few cores are idle while the last jobs finish
_MIN_JOB_PHOTOS = 8
_DEATHS_ALLOWED = 2
_WORKERS_PER_GPU = 8  # each has its own copy of the models and of CUDA in the GPU's memory

Resources = dict[str, float]


@contextmanager
def connect(
    address: str, make_worker: Callable[[], "Worker"], workers: int | None
) -> Iterator["Runner"]:
    """Join a running cluster. `workers` is by default one for each of its cores.

    Where the runtime can use GPUs, the workers are spread evenly over those.
    """
    # Ray logs the command line, where a URL can hold credentials.
    setproctitle("maincharacter detect")
    try:
        if address != "auto":  # a refusal at once, where Ray would keep trying
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, OverflowError, ray.exceptions.RayError) as error:
        raise MainCharacterError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        ray.data.DataContext.get_current().enable_progress_bars = False
        workers, gpu_share = placement(_gpu_nodes(), ray.cluster_resources(), workers)
        if not workers:
            raise MainCharacterError(f"the Ray cluster at {address} has no cores; give --workers")
        # By reference, since Ray Data logs an operator's arguments.
        yield partial(_run, [ray.put(pickle.dumps(make_worker))], workers, gpu_share)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise MainCharacterError(f"the Ray cluster at {address} failed: {cause}") from error
    finally:
        ray.shutdown()


def placement(
    gpu_nodes: list[Resources], cluster: Resources, workers: int | None
) -> tuple[int, float]:
    """How many workers to start, and each one's share of a GPU.

    Ray fills one GPU before it uses the next, so the shares must add up to all of them.
    """
    if not gpu_nodes:
        return workers or int(cluster.get("CPU", 0)), 0
    room = [min(node["CPU"], node["GPU"] * _WORKERS_PER_GPU) for node in gpu_nodes]
    on_each = max(places / node["GPU"] for places, node in zip(room, gpu_nodes, strict=True))
    if workers:
        on_each = workers / sum(node["GPU"] for node in gpu_nodes)
    # Ray counts in ten-thousandths.
    return workers or int(sum(room)), 10_000 // math.ceil(on_each) / 10_000


def _gpu_nodes() -> list[Resources]:
    """The nodes that have cores and GPUs, and a runtime for those."""
    nodes = [
        node
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU") and node["Resources"].get("CPU")
    ]
    ask = ray.remote(num_cpus=0)(_wants_gpu)
    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    answers = ray.get([ask.options(scheduling_strategy=place).remote() for place in places])
    return [node["Resources"] for node, wants in zip(nodes, answers, strict=True) if wants]


def _wants_gpu() -> bool:
    from maincharacter.models.runtime import wants_gpu

    return wants_gpu()


def _run(
    setup: list[Any], workers: int, gpu_share: float, task: "Task", backlog: Backlog
) -> Iterator[Any]:
    """Ray Data starts a dead worker again, and gives its jobs out again."""
    if not backlog:
        return
    share = len(backlog) // (workers * _JOBS_PER_WORKER)
    size = min(max(share, _MIN_JOB_PHOTOS), MAX_JOB_PHOTOS)
    jobs = [{"number": number, "job": pack(job)} for number, job in enumerate(backlog.jobs(size))]
    attempts = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(Attempts).remote()
    results = ray.data.from_items(jobs, override_num_blocks=len(jobs)).map(
        _Actor,
        fn_constructor_args=(setup, pickle.dumps(task), attempts),
        compute=ray.data.ActorPoolStrategy(size=min(workers, len(jobs))),
        num_cpus=1,
        num_gpus=gpu_share,
    )
    waiting = set(range(len(jobs)))
    batches: Any = results.iter_batches(batch_size=None, batch_format="pyarrow")
    for row in (row for batch in batches for row in batch.to_pylist()):
        if row["error"]:
            raise MainCharacterError(row["error"])
        if row["number"] in waiting:
            waiting.remove(row["number"])
            yield from pickle.loads(row["results"])
    if waiting:
        raise MainCharacterError(f"Ray lost {len(waiting)} jobs; run the command again")


class _Actor:
    """One worker. Its errors return as text, which the driver shows without Ray's traceback."""

    def __init__(self, setup: list[Any], task: bytes, attempts: Any) -> None:
        os.environ.setdefault("POLARS_MAX_THREADS", "1")  # before unpickling imports it
        self._setup, self._pickled_task, self._attempts = setup[0], task, attempts

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        results, cause = [], ""
        try:
            results = self._results(int(row["number"]), unpack(row["job"]))
        except MainCharacterError as error:
            cause = f"the worker on {socket.gethostname()}: {error}"
        return {"number": row["number"], "results": pickle.dumps(results), "error": cause}

    @cached_property
    def _work(self) -> Callable[[Job], Iterable[Any]]:
        return partial(pickle.loads(self._pickled_task), pickle.loads(ray.get(self._setup))())

    def _results(self, number: int, job: Job) -> list[Any]:
        """After a death the job goes photo by photo, so that only the one to blame is left out."""
        deaths = ray.get(self._attempts.begin.remote(number))
        results = (
            [one for entry in job for one in self._alone(entry)] if deaths else [*self._work(job)]
        )
        self._attempts.finish.remote(number)
        return results

    def _alone(self, entry: Entry) -> list[Any]:
        if ray.get(self._attempts.begin.remote(entry.name)) >= _DEATHS_ALLOWED:
            return [entry]
        result = list(self._work([entry]))
        ray.get(self._attempts.finish.remote(entry.name))
        return result
