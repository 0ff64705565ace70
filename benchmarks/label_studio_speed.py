"""Time `serve` and `push` beside `detect`, on real Label Studio that shares the cores.

    python benchmarks/label_studio_speed.py PHOTOS [--tasks 250] [--rounds 3] [--method M]

It needs scripts/test-label-studio. The photos are uploads, read from Label Studio's folder,
as on one machine, or "over HTTP". The cache starts empty, but for a repeat and after `setup`.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))

from label_studio_support import backend, label_studio
from maincharacter import Engine, detect
from maincharacter.photos import find_photos
from maincharacter_labelstudio.client.images import Images
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.predict.push import push
from maincharacter_labelstudio.review.projects import destination
from maincharacter_labelstudio.review.uploads import Entry, adding_tasks
from maincharacter_labelstudio.tally import Tally
from stopwatch import time_call
from support import COMMAND, free_port

SINGLES = 30
WITHOUT_START = "detect, without start-up"


def time_backend(port, project, tasks, singles):
    """Seconds for each single prediction, for the batch and its repeat, and for health."""
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600)

    def predict(part):
        call = {"tasks": part, "project": project.uid, "label_config": project.label_config}
        results = client.post("/predict", json=call).raise_for_status().json()["results"]
        assert all(results), "some tasks got no prediction"

    seconds = {"single": [time_call(predict, [task]) for task in singles][2:], "health": []}
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(time_call, predict, tasks)
        while not batch.done():
            seconds["health"].append(time_call(client.get, "/health"))
            time.sleep(0.2)
    return seconds | {"serve": [batch.result()], "serve, repeated": [time_call(predict, tasks)]}


def measure(options, folder, server):
    sources = list(islice(find_photos([options.photos]), options.tasks + SINGLES))
    sources, spare = sources[:-SINGLES], sources[-SINGLES:]
    method = ["--method", options.method] if options.method else []
    studio, engine = Studio(server.url, server.personal_token), Engine(options.method)
    uploads = server.folder / "media" / "upload"

    def upload(title, photos, uploaded=None):
        project, entries = destination(studio, title).open(), [Entry(s, "selected") for s in photos]
        list(adding_tasks(studio, project, entries, Tally(), uploaded=uploaded))
        return project

    singles = list(studio.tasks(upload("singles", spare)))
    for number in range(options.rounds):
        here = folder / f"round-{number}"
        (here / "photos").mkdir(parents=True)
        for at, source in enumerate(sources):
            (here / "photos" / f"{at}{source.content.suffix}").symlink_to(source.content)
        command = [*COMMAND, "detect", here / "photos", "--out", here / "a.csv", "--quiet", *method]
        loaded = {"method": options.method, "detector": engine.detector}
        seconds = {
            "detect": [time_call(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)],
            WITHOUT_START: [time_call(detect, here / "photos", here / "b.csv", **loaded)],
        }
        predictor, start = Predictor(studio, engine, here / "setup"), time.perf_counter()
        project = upload(
            f"setup {number}", sources, partial(predictor.remember, model=predictor.base)
        )
        pushing = time_call(push, predictor, project, False)
        seconds |= {"setup": [time.perf_counter() - start], "push after setup": [pushing]}
        for name, known in {"": uploads, " over HTTP": None}.items():
            project = upload(f"round {number}{name}", sources)
            port, environment = free_port(), server.environment(here / f"serve{name}")
            extra = ["--uploads", known] if known else []
            with backend(port, here / "log", environment, *extra, *method):
                found = time_backend(port, project, list(studio.tasks(project)), singles)
            seconds |= {what + name: times for what, times in found.items()}
            predictor = Predictor(studio, engine, here / f"push{name}", Images(studio, (), known))
            seconds[f"push{name}"] = [time_call(push, predictor, project, False)]
        yield len(sources), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help=f"a folder with --tasks + {SINGLES} photos")
    parser.add_argument("--tasks", type=int, default=250)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--method")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, label_studio(Path(name) / "server") as server:
        rounds = list(measure(options, Path(name), server))
    count = rounds[0][0]
    seconds = {what: [s for _, found in rounds for s in found[what]] for what in rounds[0][1]}
    for what in ("single", "single over HTTP", "health", "health over HTTP"):
        times = [1000 * taken for taken in seconds.pop(what)]
        print(f"{what}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")
    rates = {what: count / statistics.median(times) for what, times in seconds.items()}
    print("All but the first are timed without their start-up.")
    print(f"{count} photos; a second, and against detect with and without its start-up:")
    for what, rate in rates.items():
        shares = (rate / rates[base] for base in ("detect", WITHOUT_START))
        print(f"  {what:30}{rate:7.1f}" + "".join(f"{share:7.0%}" for share in shares))


if __name__ == "__main__":
    main()
