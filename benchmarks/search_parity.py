"""Compares our SigLIP with that of `transformers` in float32: the vectors, and the speed.

    python benchmarks/search_parity.py PHOTOS [--count 16] [--cores 2]

It needs PyTorch and transformers. Both get the same pixels, and time their own resizing. The peer
is timed one picture at a time and in batches of 8, and its better time counts.
"""

import argparse
from itertools import islice

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import SiglipConfig, SiglipImageProcessor, SiglipModel

from maincharacter.base.parallel import core_count, ordered_map
from maincharacter.models import siglip
from maincharacter.models.downloads import hub_file
from maincharacter.photos import find_photos
from stopwatch import time_call

PHRASES = ["a surgeon", "A waiter, with a tray!", "two people shaking hands in a café"]


def peer_model():

    name = "siglip-base.safetensors"
    weights = hub_file(siglip.REPOSITORY, siglip.REVISION, "model.safetensors", siglip.SHA256, name)

    config = SiglipConfig()  # its defaults are those of this model
    return SiglipModel.from_pretrained(None, config=config, state_dict=load_file(weights)).eval()


def unit(output):
    return torch.nn.functional.normalize(getattr(output, "pooler_output", output)).numpy()


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos")
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--cores", type=int, default=core_count())
    options = parser.parse_args()
    torch.set_num_threads(options.cores)
    files = islice(find_photos([options.photos]), options.count)
    images = [Image.open(source.content).convert("RGB") for source in files]
    model, processor = peer_model(), SiglipImageProcessor()
    found = {}

    def theirs(batch, images=images):
        parts = [images[start : start + batch] for start in range(0, len(images), batch)]
        pixels = (processor(part, return_tensors="pt") for part in parts)
        found["theirs"] = np.vstack([unit(model.get_image_features(**part)) for part in pixels])

    def ours(images=images):
        arrays = map(np.asarray, images)
        found["ours"] = np.array(list(ordered_map(siglip.embed_image, arrays, options.cores)))

    theirs(1, images[:1]), ours(images[:1])
    peer, own = min(time_call(theirs, batch) for batch in (1, 8)), time_call(ours)
    print(f"Pictures: largest difference {np.abs(found['ours'] - found['theirs']).max():.1e}")
    numbers = torch.tensor(np.array([siglip.tokens(phrase) for phrase in PHRASES])).long()
    texts = unit(model.get_text_features(numbers)) - list(map(siglip.embed_text, PHRASES))
    print(f"Words: largest difference {np.abs(texts).max():.1e}")
    each = [f"{seconds / len(images) * 1000:.0f} ms" for seconds in (own, peer)]
    print(f"A picture on {options.cores} core(s): ours {each[0]}, transformers {each[1]}")
    print(f"We are {peer / own:.2f} times as fast")


if __name__ == "__main__":
    main()
