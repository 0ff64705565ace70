"""Which files of a folder are photos, and what the others are."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


_RAW = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq k25 kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl "
    "sr2 srf srw"
)
_PICTURES = _suffixes(
    "avif bmp gif heic heif hif j2c j2k jfif jif jp2 jpc jpe jpeg jpf jpg jpx jxl mpo pbm pgm png "
    "pnm ppm psd tif tiff webp"
)
_OTHERS = {
    "videos": _suffixes("3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv webm wmv"),
    "documents": _suffixes("djvu doc docx odt pdf ppt pptx"),
    "pictures in other formats": _suffixes(
        "eps exr hdr ico jxr pcd pct pcx psb sid svg tga x3f xcf"
    ),
    "packed folders": _suffixes("7z gz rar tar tgz zip"),
}
_TWINS = "RAW files beside a photo of the same name"
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
_NAMED = 5


@dataclass
class Skipped:
    """How many files were not taken for photos, by their kind and extension."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __bool__(self) -> bool:
        return bool(self.counts)

    def __str__(self) -> str:
        lines = [f"{self.counts.total()} files were skipped:"]
        for kind in dict.fromkeys(kind for (kind, _), _ in self.counts.most_common()):
            own = {suffix: n for (other, suffix), n in self.counts.most_common() if other == kind}
            named = [suffix or "no extension" for suffix in own][:_NAMED]
            more = ", ..." * (len(own) > _NAMED)
            lines.append(f"{sum(own.values())} {kind} ({', '.join(named)}{more})")
        return "\n  ".join(lines)


def is_photo_name(name: str) -> bool:
    """Whether a file name is a photo's, and not that of a stray or a macOS `._` file."""
    suffix = _split(name)[1]
    return not name.startswith("._") and (suffix in _PICTURES or suffix in _RAW)


def photos_among(files: Collection[str], skipped: Skipped) -> Iterator[str]:
    """The photos among one folder's files. A shot that was saved as RAW too counts once."""
    shots = {stem for stem, suffix in map(_split, files) if suffix in _PICTURES}
    for name in files:
        stem, suffix = _split(name)
        if not is_photo_name(name):
            if not name.startswith(".") and name.lower() not in _SYSTEM_FILES:
                kinds = (kind for kind, suffixes in _OTHERS.items() if suffix in suffixes)
                skipped.counts[next(kinds, "other files"), suffix] += 1
        elif suffix in _RAW and stem in shots:
            skipped.counts[_TWINS, suffix] += 1
        else:
            shots.add(stem)
            yield name


def _split(name: str) -> tuple[str, str]:
    return os.path.splitext(name.lower())  # noqa: PTH122 - several times faster
