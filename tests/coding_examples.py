"""Photos from which a variable can be learned."""

from PIL import Image

KINDS = {"astronaut": "space suit", "admiral": "uniform"}


def two_kinds(photos, folder):
    """Writes six copies of two photos, each cut a little differently, and gives their kinds."""
    kinds = {}
    for number in range(6):
        for name, kind in KINDS.items():
            image = Image.open(photos / f"{name}.jpg")
            image.crop((4 * number, 0, *image.size)).save(folder / f"{number}-{name}.jpg")
            kinds[f"{number}-{name}.jpg"] = kind
    return kinds
