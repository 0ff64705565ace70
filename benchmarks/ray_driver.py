"""Measure the driver's memory and time on a very large archive, without any photos.

    python benchmarks/ray_driver.py [--photos 10000000]

The names are made up, and half of them are in the results already. The driver indexes those, lists
the archive, and sends both halves through a loopback cluster whose workers do nothing. It gets no
tables back; a real run also holds those of one part.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from maincharacter import Engine
from maincharacter.formats.parquet import write_parquet
from maincharacter.jobs.backlog import Backlog
from maincharacter.jobs.inventory import take_inventory
from maincharacter.jobs.plan import make_plan
from maincharacter.jobs.stores import open_store
from maincharacter.jobs.worker import sample_of

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
from ray_cluster import ENVIRONMENT, loopback_cluster

PART_PHOTOS = 10_000


def name_of(number: int) -> str:
    return f"collection-{number // 10**6}/box-{number // 1000:05}/{number * 7919 % 10**9:09}.jpg"


def hash_of(name: str) -> str:
    return f"sha256:{hash(name) % 2**64:016x}"


def unchanged(_: object, backlog: Backlog) -> Iterator[pl.DataFrame]:
    """Answers as the workers would that hash the finished photos."""
    for job in backlog.jobs():
        names = [entry.name for entry in job]
        yield pl.DataFrame({"photo": names, "content_hash": list(map(hash_of, names))})


class MadeUpArchive:
    skipped = None

    def __init__(self, count: int) -> None:
        self._count = count

    def photos(self) -> Iterator[tuple[str, str]]:
        return ((name, name) for name in map(name_of, range(self._count)))


def write_results(out: Path, sample: pl.DataFrame, count: int) -> None:
    for start in range(0, count, PART_PHOTOS):
        numbers = range(start, min(start + PART_PHOTOS, count))
        part = sample[[0] * len(numbers)].with_columns(
            photo=pl.Series(map(name_of, numbers)),
            content_hash=pl.Series(map(hash_of, map(name_of, numbers))),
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
    with tempfile.TemporaryDirectory(suffix=".parquet") as out:
        write_results(Path(out), sample_of(engine), count // 2)
        show("Before the run", start := time.process_time())
        with open_store(Path(out)) as store:
            stored = take_inventory(store)
        plan = make_plan(MadeUpArchive(count), stored, engine, unchanged, progress=False)
        show(f"Listed {count} photos", start)
    with loopback_cluster() as cluster, connect(cluster.address, list, None) as run:
        assert not list(run(zip, plan.to_detect))  # a worker is an empty list, so nothing comes
        show(f"Sent {len(plan.to_detect)} photos", start)


if __name__ == "__main__":
    main()
