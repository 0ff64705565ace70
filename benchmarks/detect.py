"""`maincharacter detect` beside Ultralytics' `predict`, on the same photos and cores.

    python benchmarks/detect.py DATA --peer .venv-training/bin/python

Every contestant is a process of its own. Rates leave out start-up: for the command, the time of a
one-photo run is taken off; for Ultralytics, the clock starts after a first prediction. The rounds
take turns, and each contestant's best counts.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image
from tabulate import tabulate

from maincharacter.base.parallel import core_count
from maincharacter.models.weights import default_checkpoint

COMMAND = [sys.executable, "-m", "maincharacter"]
PEER = Path(__file__).with_name("ultralytics_peer.py")
EXPORTS = ("onnx:free", "openvino:free", "openvino:fixed")
# The source photos, how many to run (repeating them if need be), and how to save them anew.
SETS: dict[str, tuple[str, int, str, dict[str, int]]] = {
    "captions-dev": ("captions-dev/photos/*", 330, "", {}),
    "grey": ("captions-dev/photos/*", 200, ".jpg", {"quality": 90}),
    "crowds": ("scenes-dev/photos/crowd-*", 200, "", {}),
    "large": ("large/*", 30, "", {}),
    "baseline": ("large/*", 60, ".jpg", {"quality": 90}),
    "progressive": ("large/*", 30, ".jpg", {"quality": 90, "progressive": True}),
    "tiff": ("large/*", 30, ".tif", {}),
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


def linked(folder: Path, photos: list[Path], count: int) -> Path:
    folder.mkdir()
    for index in range(count):
        photo = photos[index % len(photos)]
        (folder / f"{index:05}{photo.suffix}").symlink_to(photo.absolute())
    return folder


def make_set(name: str, data: Path, scratch: Path) -> Path:
    pattern, count, suffix, options = SETS[name]
    photos = sorted(data.glob(pattern))[:count]
    if suffix:
        copies = [scratch / f"{name}-{photo.stem}{suffix}" for photo in photos]
        for photo, copy in zip(photos, copies, strict=True):
            Image.open(photo).convert("L" if name == "grey" else "RGB").save(copy, **options)
        photos = copies
    return linked(scratch / name, photos, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", required=True, help="a Python that has ultralytics and openvino")
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument("--rounds", type=int, default=2)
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
                photos = child.submit(make_set, name, options.data, scratch).result()
            rows.append([name, *compare(photos, options.peer, weights, options.rounds)])
            print(rows[-1], file=sys.stderr)
        header = [
            "Photos",
            "Photos/s",
            "MB",
            "x PyTorch",
            "x fastest export",
            "paper: x PyTorch",
            "paper: MB",
            "Peers, photos/s",
        ]
        print(tabulate(rows, header, "github", floatfmt=".1f"))

        small = sorted((options.data / "captions-dev/photos").iterdir())
        print(f"One photo, start to exit: {min(detect(small[0])[0] for _ in range(5)):.2f} s")
        print(f"--help: {min(timed(*COMMAND, '--help')[0] for _ in range(5)):.2f} s")
        mixed = small + sorted((options.data / "large").iterdir())
        for count in options.memory:
            print(f"{count} photos: {detect(linked(scratch / str(count), mixed, count))[1]:.0f} MB")


def compare(photos: Path, python: str, weights: str, rounds: int) -> list[object]:
    default, paper, peers = [], [], dict[str, float]()
    for _ in range(rounds):
        default.append(ours(photos))
        paper.append(ours(photos, "--method", "paper"))
        for peer in [*(f"torch:{n}" for n in sorted({1, core_count()})), *EXPORTS]:
            printed = subprocess.check_output([python, PEER, weights, photos, peer], text=True)
            peers[peer] = max(peers.get(peer, 0), float(printed.split()[-1]))
    (rate, memory), (paper_rate, paper_memory) = max(default), max(paper)
    torch = max(value for peer, value in peers.items() if peer.startswith("torch"))
    export = max(peers[peer] for peer in EXPORTS)
    listed = ", ".join(f"{peer} {value:.1f}" for peer, value in peers.items())
    return [
        rate,
        round(memory),
        rate / torch,
        rate / export,
        paper_rate / torch,
        round(paper_memory),
        listed,
    ]


if __name__ == "__main__":
    main()
