"""Kill `detect --draw`, `rescore` and `report` at seeded random moments, and check what is left.

python benchmarks/kills.py PHOTOS [--kills 6]
"""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

from detect import COMMAND, timed


def outputs(folder: Path) -> dict[Path, bytes]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name[0] != ".")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def jobs(photos: Path, out: Path) -> list[list[object]]:
    table = out / "people.csv"
    return [
        ["detect", photos, "--out", table, "--draw", out / "drawn", "--quiet"],
        ["rescore", table, "--out", out / "rescored.csv"],
        ["report", table, "--photos", photos, "--out", out / "report.html"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--kills", type=int, default=6)
    options, chance = parser.parse_args(), random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        calm, rough = Path(scratch, "calm"), Path(scratch, "rough")
        for first, job in zip(jobs(options.photos, calm), jobs(options.photos, rough), strict=True):
            seconds, killed = timed(*COMMAND, *first)[0], 0
            command = [*COMMAND, *map(str, job)]
            while True:
                limit = (
                    chance.uniform(0.2, 0.9) * min(seconds, 3) if killed < options.kills else None
                )
                try:
                    subprocess.run(command, timeout=limit, capture_output=True)
                    break
                except subprocess.TimeoutExpired:
                    killed += 1
            print(f"{job[0]}: killed {killed} times")
        expected, found = outputs(calm), outputs(rough)
        differing = [name for name in expected | found if expected.get(name) != found.get(name)]
        print(f"Of {len(expected)} files, these differ from an undisturbed run's: {differing}")


if __name__ == "__main__":
    main()
