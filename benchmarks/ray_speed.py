"""Time `detect --ray` on a two-node loopback cluster beside the plain command, on the same cores.

    python benchmarks/ray_speed.py PHOTOS [--sizes 100 2000]

The photos are repeated up to each size. The difference between the sizes gives the cost of one more
photo, without the start. CPU time counts the driver and every process of the cluster.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import polars as pl
import psutil
from tabulate import tabulate

from maincharacter import read_people, write_people
from maincharacter.photos import find_photos

sys.path.append(str(Path(__file__).parent.parent / "scripts"))
from ray_cluster import ENVIRONMENT, loopback_cluster


def cluster_seconds(cluster_pid: int, seen: dict[int, float]) -> float:
    """So far. Ray's workers are never waited for, so `seen` keeps the last reading of each."""
    for process in psutil.Process(cluster_pid).children(recursive=True):
        with suppress(psutil.Error):
            seen[process.pid] = sum(process.cpu_times()[:2])
    return sum(seen.values())


def timed(arguments: list[object], cluster_pid: int | None) -> tuple[float, float]:
    """The wall and CPU seconds of `detect`."""
    command = [sys.executable, "-m", "maincharacter", "detect", "--quiet", *map(str, arguments)]
    seen: dict[int, float] = {}

    def cpu() -> float:
        own = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return own + (cluster_seconds(cluster_pid, seen) if cluster_pid else 0)

    start, cpu_before = time.perf_counter(), cpu()
    with subprocess.Popen(command, env=os.environ | ENVIRONMENT, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                run.wait(0.25)
            cpu()
    assert run.returncode == 0
    return time.perf_counter() - start, cpu() - cpu_before


def size_of(out: Path) -> int:
    return sum(file.stat().st_size for file in (out.iterdir() if out.is_dir() else [out]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 2000])
    options = parser.parse_args()
    files = [source.content for source in find_photos([options.photos])]
    few, many = options.sizes
    with tempfile.TemporaryDirectory() as scratch, loopback_cluster() as cluster:
        for count in (1, few, many):
            (folder := Path(scratch, str(count))).mkdir()
            for number, file in enumerate(islice(cycle(files), count)):
                (folder / f"{number:07}{file.suffix}").symlink_to(file)
        ways = {
            "plain": ("csv", [], None),
            "--ray": ("parquet", ["--ray", cluster.address], cluster.pid),
        }
        rows, tables = [], []
        for name, (suffix, extra, pid) in ways.items():
            runs = [  # the first only starts Ray Data's own actors, and warms the caches
                timed([f"{scratch}/{count}", "--out", f"{scratch}/{count}.{suffix}", *extra], pid)
                for count in (1, few, many)
            ]
            wall, cpu = ((b - a) / (many - few) for a, b in zip(*runs[1:], strict=True))
            out = Path(scratch, f"{many}.{suffix}")
            tables.append(read_people(out))
            rows.append([name, runs[1][0] - few * wall, 1 / wall, cpu, size_of(out) / many])
        # A short run's parts are small, and repeated photos compress too well.
        distinct, part = min(many, len(files)), Path(scratch, "one.parquet")
        write_people(tables[1].filter(pl.col("photo") < f"{distinct:07}"), part)
        print(f"{distinct} distinct photos in one part: {size_of(part) / distinct:.0f} bytes each.")
    headers = ["", "start s", "photos/s", "CPU s/photo", "bytes/photo"]
    print(tabulate(rows, headers, floatfmt=["", ".1f", ".1f", ".4f", ".0f"]))
    print(f"--ray has {rows[1][2] / rows[0][2]:.2f} of the plain command's speed.")
    print(
        f"{tables[0].height / many:.1f} rows a photo. Equal tables: {tables[0].equals(tables[1])}"
    )


if __name__ == "__main__":
    main()
