"""Photos: finding them, knowing them by their content, and decoding them."""

from maincharacter.photos.finding import Source, find_photos

__all__ = ["Source", "find_photos"]
