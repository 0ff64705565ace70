"""The memory and time of `pull` as a project grows, on real Label Studio.

    python benchmarks/label_studio_pull.py PHOTOS [--tasks 2000 20000]

Two annotators' reviews of 20 photos are copied within Label Studio's database. The copies share
those photos' images, so their measurements come from the cache, as they do after `setup`.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))

from label_studio_support import SECOND, label_studio
from maincharacter.photos import find_photos
from support import COMMAND

ORIGINALS = 20


def copy_rows(database, table, task_column, copy, **changes):
    """Repeat the original tasks' rows of a table, for the tasks of the `copy`th set."""
    changes |= {task_column: f"{task_column} + {copy * ORIGINALS}"}
    names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changes.get(name, "NULL" if name == "id" else f'"{name}"') for name in names)
    database.execute(
        f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {task_column} <= {ORIGINALS}"
    )


def grow(server, tasks):
    with closing(sqlite3.connect(server.folder / "label_studio.sqlite3")) as database, database:
        (present,) = database.execute("SELECT count(*) FROM task").fetchone()
        for copy in range(present // ORIGINALS, tasks // ORIGINALS):
            name = f"'{copy}-' || id"
            data = f"json_set(data, '$.photo', {name}, '$.content_hash', 'sha256:' || {name})"
            copy_rows(database, "task", "id", copy, data=data)
            copy_rows(database, "prediction", "task_id", copy)
            resumed = {"unique_id": "NULL", "parent_prediction_id": "NULL"}
            copy_rows(database, "task_completion", "task_id", copy, **resumed)


def pull(environment, *options):
    """The photos that it reports, its peak memory in MB, its CPU seconds, and its seconds."""
    command, start = [*COMMAND, "label-studio", "pull", "1", "--json", "--quiet"], time.monotonic()
    process = subprocess.Popen([*command, *options], env=environment, stdout=subprocess.PIPE)
    photos = sum(route["photos"] for route in json.load(process.stdout)["routes"])
    usage = os.wait4(process.pid, 0)[2]
    return photos, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime, time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--tasks", type=int, nargs="+", default=[2000, 20000])
    options = parser.parse_args()
    files = [source.content for source in islice(find_photos([options.photos]), ORIGINALS)]
    with tempfile.TemporaryDirectory() as name, label_studio(Path(name) / "server") as server:
        environment, second = os.environ | server.environment(Path(name)), server.sign_up(SECOND)
        setup = [*COMMAND, "label-studio", "setup", *files, "--blind", "0", "--quiet"]
        subprocess.run(setup, env=environment, check=True, stdout=subprocess.DEVNULL)
        for number, task in enumerate(server.tasks(1)):
            server.accept(task)
            server.accept(task, second, everyone=None if number % 4 else "main")
        for tasks in sorted(options.tasks):
            grow(server, tasks)
            found = pull(environment, "--out", Path(name) / f"{tasks}.csv")
            print("{:7} photos: {:4.0f} MB, {:5.1f} s of CPU, {:5.1f} s".format(*found), flush=True)


if __name__ == "__main__":
    main()
