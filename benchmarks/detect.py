"""`maincharacter detect` beside Ultralytics' `predict`, on the same photos and cores.

    python benchmarks/detect.py DATA --peer .venv-training/bin/python

Every contestant is a process of its own. Rates leave out start-up: for the command, the time of a
one-photo run is taken off; for Ultralytics, the clock starts after a first prediction. The rounds
take turns, and each contestant's best counts. With the default sets and peers it takes about three
minutes; `--share 0.1` tries it out on a tenth of the photos.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from tabulate import tabulate

from maincharacter.base.parallel import core_count
from maincharacter.models.weights import default_checkpoint

COMMAND = [sys.executable, "-m", "maincharacter"]
PEER = Path(__file__).with_name("ultralytics_peer.py")
EXPORTS = ("onnx:free", "openvino:free", "openvino:fixed")
# Of scikit-image's samples: animals, things, landscapes, textures and pages, half of them grey.
WITHOUT_PEOPLE = (
    "brick.png chelsea.png coffee.png coins.png grass.png hubble_deep_field.jpg ihc.png moon.png "
    "motorcycle_left.png page.png rocket.jpg text.png"
)


class Set(NamedTuple):
    """`count` photos, repeated if need be. Given a `suffix`, they are saved anew with `options`."""

    pattern: str
    count: int
    suffix: str = ""
    options: dict[str, int] | None = None


SETS = {
    "press-dev": Set("press-dev/photos/*", 180),
    "grey": Set("captions-dev/photos/*", 200, ".jpg", {"quality": 90}),
    "baseline": Set("large/*", 60, ".jpg", {"quality": 90}),
    "nobody": Set("", 120, ".jpg", {"quality": 90}),
    "captions-dev": Set("captions-dev/photos/*", 330),
    "crowds": Set("scenes-dev/photos/crowd-*", 200),
    "large": Set("large/*", 30),
    "progressive": Set("large/*", 30, ".jpg", {"quality": 90, "progressive": True}),
    "tiff": Set("large/*", 30, ".tif"),
}


def timed(*command: object) -> tuple[float, float]:
    """Seconds from start to exit, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def detect(path: Path, *options: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as out:
        return timed(*COMMAND, "detect", path, "--out", f"{out}/people.csv", "--quiet", *options)


def ours(folder: Path, *options: str) -> tuple[float, float]:
    photos = sorted(folder.iterdir())
    start_up = min(detect(photos[0], *options)[0] for _ in range(2))
    seconds, memory = detect(folder, *options)
    return (len(photos) - 1) / (seconds - start_up), memory


def repeated(folder: Path, photos: list[Path], count: int) -> Path:
    """Each copy ends in its own number, so that no result can be reused."""
    folder.mkdir()
    for index in range(count):
        photo = photos[index % len(photos)]
        (folder / f"{index:05}{photo.suffix}").write_bytes(photo.read_bytes() + b"%d" % index)
    return folder


def make_set(name: str, data: Path, scratch: Path, share: float) -> Path:
    pattern, count, suffix, options = SETS[name]
    count = max(2, round(count * share))
    samples = (Path(str(files("skimage") / "data" / file)) for file in WITHOUT_PEOPLE.split())
    photos = sorted(data.glob(pattern) if pattern else samples)[:count]
    if suffix:
        copies = [scratch / f"{name}-{photo.stem}{suffix}" for photo in photos]
        for photo, copy in zip(photos, copies, strict=True):
            Image.open(photo).convert("L" if name == "grey" else "RGB").save(copy, **options or {})
        photos = copies
    return repeated(scratch / name, photos, count)


def compare(photos: Path, weights: str, options: argparse.Namespace) -> list[list[object]]:
    """A row for each method."""
    runs: dict[str, list[tuple[float, float]]] = {method: [] for method in options.methods}
    peers = dict.fromkeys(options.peers, (0.0, 0.0))
    for _ in range(options.rounds):
        for method, found in runs.items():
            found.append(ours(photos, *([] if method == "default" else ["--method", method])))
        for peer in peers:
            printed = subprocess.check_output([options.peer, PEER, weights, photos, peer])
            rate, memory = map(float, printed.split()[-2:])
            peers[peer] = max(peers[peer], (rate, memory))
    rows = []
    for method, found in runs.items():
        rate, memory = map(max, zip(*found, strict=True))
        against = (
            f"{rate / theirs:.2f}x ({theirs:.1f}/s, {mb:.0f} MB)" for theirs, mb in peers.values()
        )
        rows.append([photos.name, method, rate, round(memory), *against])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", required=True, help="a Python that has ultralytics")
    parser.add_argument(
        "--peers",
        nargs="+",
        default=[f"torch:{core_count()}"],
        help=f"torch:THREADS, or the exports {', '.join(EXPORTS)}",
    )
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS)[:4])
    parser.add_argument("--methods", nargs="+", default=["default"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--share", type=float, default=1, help="of each set's number of photos")
    parser.add_argument(
        "--memory", type=int, nargs="*", default=[], help="also peak memory at these counts"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        weights = shutil.copy(default_checkpoint(), scratch)
        rows = []
        # Linux counts a parent's memory in its children's peak, so a child saves the large photos.
        for name in options.sets:
            with ProcessPoolExecutor(1) as child:
                photos = child.submit(make_set, name, options.data, scratch, options.share).result()
            rows += compare(photos, weights, options)
            print(*rows[-1], file=sys.stderr)
        header = ["Photos", "Method", "Photos/s", "Peak MB", *options.peers]
        print(tabulate(rows, header, "github", floatfmt=".1f"))

        small = sorted((options.data / "captions-dev/photos").iterdir())
        print(f"One photo, start to exit: {min(detect(small[0])[0] for _ in range(3)):.2f} s")
        print(f"--help: {min(timed(*COMMAND, '--help')[0] for _ in range(3)):.2f} s")
        mixed = small + sorted((options.data / "large").iterdir())
        for count in options.memory:
            _, memory = detect(repeated(scratch / str(count), mixed, count))
            print(f"{count} photos: {memory:.0f} MB")


if __name__ == "__main__":
    main()
