"""Measure the driver's memory and time on a very large archive, without any photos.

    python benchmarks/ray_driver.py [--photos 10000000]

The names are made up, and half of them are in the results already. The driver indexes those, lists
the archive, and sends both halves through a loopback cluster whose workers do nothing. It gets no
tables back; a real run also holds those of one part.
"""

import argparse
import operator
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from maincharacter import Engine
from maincharacter.formats.parquet import ResumableParquet, write_parquet
from maincharacter.jobs.job import plan
from maincharacter.jobs.resumable import SETTINGS
from maincharacter.jobs.worker import sample_of

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
from ray_cluster import ENVIRONMENT, loopback_cluster

PART_PHOTOS = 10_000


def name_of(number: int) -> str:
    return f"collection-{number // 10**6}/box-{number // 1000:05}/{number * 7919 % 10**9:09}.jpg"


class MadeUpArchive:
    def __init__(self, count: int) -> None:
        self._count = count

    def photos(self) -> Iterator[tuple[str, str]]:
        return ((name, f"/mnt/archive/{name}") for name in map(name_of, range(self._count)))


def write_results(out: Path, sample: pl.DataFrame, count: int) -> None:
    for start in range(0, count, PART_PHOTOS):
        numbers = range(start, min(start + PART_PHOTOS, count))
        part = sample[[0] * len(numbers)].with_columns(
            photo=pl.Series(map(name_of, numbers)),
            content_hash=pl.Series(f"sha256:{os.urandom(8).hex()}" for _ in numbers),
        )
        write_parquet(part, out / f"part-{start}.parquet")


def show(step: str, start: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{step}: peak {peak:.0f} MiB, {time.process_time() - start:.0f} CPU s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=10_000_000)
    count = parser.parse_args().photos
    os.environ.update(ENVIRONMENT)
    from maincharacter.jobs.cluster import connect

    engine = Engine()
    sample = sample_of(engine).select("photo", "status", "content_hash", *SETTINGS)
    with tempfile.TemporaryDirectory() as out:
        write_results(Path(out), sample, count // 2)
        show("Before the run", start := time.process_time())
        backlogs = plan(MadeUpArchive(count), ResumableParquet(Path(out), sample), progress=False)
        show(f"Listed {count} photos", start)
    with loopback_cluster() as cluster, connect(cluster.address, object, None) as run:
        jobs = sum(1 for backlog in backlogs for _ in run(operator.is_, backlog))
        show(f"Ran {jobs} jobs", start)


if __name__ == "__main__":
    main()
