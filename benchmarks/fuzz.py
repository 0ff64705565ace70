"""Feed damaged copies of valid files to every parser, under caps on memory and time.

python benchmarks/fuzz.py PHOTO [--rounds 2000]

Each must give a result or a `MainCharacterError`. Anything else is printed, and its file is kept.
"""

import argparse
import io
import json
import os
import random
import re
import resource
import signal
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from PIL import Image

import maincharacter as mc
from maincharacter.detectors import load_detector
from maincharacter.models.weights import default_checkpoint
from maincharacter.photos import Source
from maincharacter.report import write_report

MEMORY_BYTES, SECONDS = 6 << 30, 20
TOKENS = b'|null|[]|{}|-1|0|1e308|NaN|"x"|true|99999999999999999999999|"|\n|,|\0|\xff'.split(b"|")


def damaged(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        if chance.random() < 0.2:
            data = data[:at] + chance.randbytes(2) + data[at + chance.choice([0, 2, 50]) :]
        elif value := re.compile(rb'"[^"]*"|[\w.]+').search(data, at):
            data = data[: value.start()] + chance.choice(TOKENS) + data[value.end() :]
    return data


def cases(photo: Path, folder: Path) -> dict[str, tuple[bytes, Callable[[Path], object]]]:
    """By file name: valid content, and what to do with the file."""
    image = Image.open(photo).convert("RGB")
    image.thumbnail((320, 320))
    image.save(small := folder / "a.png")
    engine = mc.Engine()
    mc.detect(small, table := folder / "clean.csv")
    people = mc.read_people(table)
    size = {"original_width": image.width, "original_height": image.height}
    value = {"x": 9, "y": 9, "width": 30, "height": 40, "rotation": 5, "rectanglelabels": ["main"]}
    result = [{"type": "rectanglelabels", "value": value, "origin": "manual", **size}]
    annotations = [{"completed_by": n, "lead_time": 1, "result": result} for n in (1, 2)]
    documents = {
        "export.json": [{"id": 1, "data": {"image": "a.png"}, "annotations": annotations}],
        "coco.json": {
            "categories": [{"id": 1, "name": "main"}],
            "images": [{"id": 1, "file_name": "a.png", "clear": True, "width": 9, "height": 9}],
            "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "votes": [1]}],
        },
    }

    def evaluate(path: Path) -> object:
        return str(mc.evaluate(people, mc.read_labels(path), intervals=False))

    def checkpoint(path: Path) -> object:
        with zipfile.ZipFile(packed := folder / "model.pt", "w") as archive:
            for name, content in members.items():
                archive.writestr(name, path.read_bytes() if name == pickled else content)
        return load_detector(packed)

    with zipfile.ZipFile(default_checkpoint()) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    pickled = next(name for name in members if name.endswith("data.pkl"))
    skeletons = json.dumps({"people": [{"pose_keypoints_2d": list(range(75))}]})
    paper = b'Filename,Main Character Face Bounding Box\na.png,"[1,2,30,40]"\n'
    found = {
        name: (json.dumps(content).encode(), evaluate) for name, content in documents.items()
    } | {
        "paper.csv": (paper, evaluate),
        "edited.csv": (table.read_bytes().replace(b",main,,", b",main,ann,"), evaluate),
        "people.csv": (table.read_bytes(), lambda path: mc.rescore(mc.read_people(path))),
        "resumed.csv": (
            table.read_bytes(),
            lambda path: mc.detect(small, path, detector=engine.detector),
        ),
        "profile.json": (
            json.dumps(mc.Profile().to_dict()).encode(),
            lambda path: mc.rescore(people, path),
        ),
        "a_keypoints.json": (skeletons.encode(), lambda _: mc.recognize(small, keypoints=folder)),
        "metadata.csv": (
            b"photo,year\na.png,1990\n",
            lambda path: write_report(
                people,
                folder / "report.html",
                metadata=path,
                group_by=["year"],
            ),
        ),
        "checkpoint.pkl": (members[pickled], checkpoint),
    }
    for kind in ("jpeg", "png", "tiff", "webp"):
        image.resize((40, 30)).save(encoded := io.BytesIO(), kind)
        found[f"photo.{kind}"] = encoded.getvalue(), lambda path: engine.measure(Source("a", path))
    return found


def out_of_time(*_: object) -> None:
    raise SystemExit(f"over {SECONDS} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=20, help="at most, for each parser")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp())
    jobs = cases(options.photo, folder)
    os.environ["MAINCHARACTER_MODELS"] = str(
        folder
    )  # graphs of damaged checkpoints stay out of the cache
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGALRM, out_of_time)
    warnings.simplefilter("ignore")
    for name, (valid, use) in jobs.items():
        chance, tally, end = random.Random(0), Counter[str](), time.monotonic() + options.seconds
        while tally.total() < options.rounds and time.monotonic() < end:
            (path := folder / name).write_bytes(damaged(valid, chance) if tally else valid)
            signal.alarm(SECONDS)
            try:
                use(path)
                tally["read"] += 1
            except mc.MainCharacterError:
                tally["refused"] += 1
            except (Exception, SystemExit) as error:
                tally["crashed"] += 1
                print(f"  {path.rename(folder / f'{tally.total()}-{name}')}: {error!r:.200}")
        signal.alarm(0)
        print(name, dict(tally), flush=True)


if __name__ == "__main__":
    main()
