"""Times the FiftyOne plugin: computing against the command, and the panel on large datasets.

    python benchmarks/fiftyone_speed.py PHOTOS [--repeats 3] [--samples 20000 200000]

It starts a MongoDB of its own. Large datasets repeat the results of PHOTOS, and 1,000 of their
samples have labels. Panel times are the server's, for the request that the App sends.
Opening the panel starts to load the cues; a slider moved at once gets a preview of 1,000 photos.
"""

import argparse
import os
import statistics
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command sets it
sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import fiftyone.operators as foo
from bson import ObjectId

import maincharacter_fiftyone as plugin
from fiftyone_support import fo, own_fiftyone
from maincharacter import Profile
from maincharacter.cli import main as command
from maincharacter.photos import find_photos
from maincharacter_fiftyone.actions import preview
from maincharacter_fiftyone.cli import link
from stopwatch import time_call

LABELLED = 1000


def compare_throughput(folder, repeats):
    """Both load the detector and write their results; neither pays for imports."""
    files = [str(source.content) for source in find_photos([folder])]
    ratios = []
    for _ in range(repeats):
        dataset = fo.Dataset.from_images(files)
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(None):
            alone = time_call(command, ["detect", folder, "--out", f"{scratch}/t.csv", "--quiet"])
        through = time_call(plugin.compute_main_characters, dataset)
        ratios.append(alone / through)
        print(f"command {len(files) / alone:.1f}, FiftyOne {len(files) / through:.1f} photos/s")
    print(
        f"Share of the command's throughput, {len(files)} photos: {statistics.median(ratios):.0%}"
    )
    return dataset


def repeated(source, size):
    dataset = source.clone()
    dataset.add_sample_field("expert", fo.EmbeddedDocumentField, fo.Detections)
    stored = dataset._sample_collection
    originals = list(stored.find())
    stored.delete_many({})

    def copy(index):
        sample = originals[index % len(originals)] | {"_id": ObjectId()}
        if index < LABELLED and sample.get("characters"):
            sample["expert"] = {key: sample["characters"][key] for key in ("_cls", "detections")}
        return sample

    stored.insert_many(map(copy, range(size)))
    return dataset


def wait_for_cues():
    for thread in list(preview._loading):
        thread.join()


def time_panel(dataset):
    state = {}

    def send(event, **params):
        params |= {"__method__": event, "panel_id": "panel", "panel_state": state}
        return time_call(
            foo.execute_operator,
            f"{plugin.PLUGIN}/{plugin.PANEL}",
            {"dataset": dataset, "params": params},
        )

    people = dataset.sum("characters_people") / len(dataset)
    print(f"{len(dataset):,} samples, {people:.1f} people each")
    print(f"  open the panel      {send('on_load'):6.2f} s")
    print(f"  open Tune           {send('choose', path='top.tab', value='Tune'):6.2f} s")
    print(f"  preview, at once    {send('slide', path='bias', value=0.1):6.2f} s")
    print(f"  all cues are in     {time_call(wait_for_cues):6.2f} s later")
    moves = [send("slide", path="bias", value=value) for value in (0.2, 0.4, 0.6)]
    print(f"  preview             {statistics.median(moves):6.2f} s")
    profile = Profile().with_parameters(bias=0.6)
    applying = time_call(plugin.rescore_main_characters, dataset, profile=profile)
    print(f"  Apply               {applying:6.2f} s")
    print(f"  people_table        {time_call(plugin.people_table, dataset):6.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--samples", type=int, nargs="*", default=[20_000, 200_000])
    options = parser.parse_args()
    with own_fiftyone(cache_gigabytes=4):
        link()
        scored = compare_throughput(options.photos, options.repeats)
        foo.list_operators()  # the App has loaded its plugins before a panel opens
        for size in options.samples:
            time_panel(dataset := repeated(scored, size))
            dataset.delete()


if __name__ == "__main__":
    main()
