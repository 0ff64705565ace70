"""A first run of `detect`, against continuing it: as it is, and after its folder was renamed.

python benchmarks/continuing.py DATA/captions-dev/photos [--photos 20000]
"""

import argparse
import tempfile
from pathlib import Path

from tabulate import tabulate

from detect import COMMAND, repeated, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--photos", type=int, default=20_000)
    parser.add_argument("--out", default="people.csv", help="or people.parquet")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (study := Path(scratch, "study")).mkdir()
        folder = repeated(study / "first", sorted(options.source.iterdir()), options.photos)
        command = [*COMMAND, "detect", study, "--out", Path(scratch, options.out), "--quiet"]
        runs = {"First run": timed(*command), "Continued": timed(*command)}
        folder.rename(study / "renamed")
        runs["Continued after a rename"] = timed(*command)
    first = runs["First run"][0]
    rows = [(name, seconds, seconds / first, memory) for name, (seconds, memory) in runs.items()]
    print(
        tabulate(rows, ["Run", "Seconds", "Share", "Peak MB"], "github", ("", ".1f", ".3f", ".0f"))
    )


if __name__ == "__main__":
    main()
