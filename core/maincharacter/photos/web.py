"""The folder listings that web servers show."""

from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from maincharacter.photos.finding import Listing


def listing_of(page: bytes, url: str) -> Listing:
    """What the page at `url`, which ends in a slash, links to directly below itself."""
    links = _Links()
    links.feed(page.decode(errors="surrogateescape"))
    here = urlsplit(url)
    folder = _plain(here.path)
    listing: Listing = {}
    for link in links.found:
        try:
            target = urlsplit(urljoin(url, link.strip()))
        except ValueError:
            continue
        parent, _, name = target.path.removesuffix("/").rpartition("/")
        name = _plain(name)
        is_below = target.hostname == here.hostname and f"{_plain(parent)}/" == folder
        if is_below and name.strip(".") and "/" not in name:
            listing[name] = listing.get(name, False) or target.path.endswith("/")
    return listing


def _plain(path: str) -> str:
    return unquote(path, errors="surrogateescape")


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.found.append(link)
