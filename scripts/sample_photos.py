"""Write sample photos to a folder: portraits that installed packages ship, and scenes made of them.

The portraits are in the public domain or CC0: scikit-image's astronaut and cameraman, and
Matplotlib's Grace Hopper.
"""

import sys
from importlib.resources import files
from pathlib import Path

from PIL import Image

_SHIPPED = {
    "astronaut": ("skimage", "data/astronaut.png"),
    "cameraman": ("skimage", "data/camera.png"),
    "admiral": ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
    "nobody": ("skimage", "data/brick.png"),
}
# Each scene pastes portraits as (name, left, top, height) onto a 960x640 wall.
_SCENES = {
    "one-lead": [
        ("admiral", 20, 60, 200),
        ("cameraman", 750, 70, 200),
        ("astronaut", 210, 110, 530),
    ],
    "shared-lead": [("astronaut", 0, 160, 480), ("admiral", 480, 130, 510)],
}


def shipped(name: str) -> Image.Image:
    package, path = _SHIPPED[name]
    return Image.open(str(files(package) / path)).convert("RGB")


def scene(name: str) -> Image.Image:
    wall = Image.new("RGB", (960, 640), "#9aa3ab")
    for portrait, left, top, height in _SCENES[name]:
        image = shipped(portrait)
        wall.paste(image.resize((image.width * height // image.height, height)), (left, top))
    return wall


def write_samples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    photos = {name: shipped(name) for name in _SHIPPED} | {name: scene(name) for name in _SCENES}
    for name, image in photos.items():
        image.save(folder / f"{name}.jpg", quality=92)


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
