"""What a run did to a dataset."""

from dataclasses import dataclass, field

_NAMED = 3


@dataclass
class Summary:
    """Counts of photos, and lists of their files. `edited` ones kept people's corrections.

    Attributes:
        failures: `file: cause`.
        gone: files that are missing. Their samples keep their results.
        recheck: files that changed after people had corrected them.
        unmatched: the file and the label id of each of the user's boxes that is nobody of ours.
        vanished: how many people are no longer shown.
        renewed: photos of an earlier release's model that were rescored, to match the new ones.
    """

    written: int = 0
    edited: int = 0
    done_before: int = 0
    vanished: int = 0
    renewed: int = 0
    failures: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    recheck: list[str] = field(default_factory=list)
    unmatched: list[tuple[str, str]] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {
            "done before": self.done_before,
            "with people's corrections kept": self.edited,
            "rescored by this release's model": self.renewed,
            "unreadable": len(self.failures),
        }
        parts = [f"{self.written:,} photos written"]
        parts += [f"{count:,} {what}" for what, count in counts.items() if count]
        lines = [", ".join(parts) + ".", *self.failures[:_NAMED]]
        if self.vanished:
            lines.append(f"{self.vanished:,} people are no longer counted as main or side.")
        lists = {
            "file(s) are gone, and still counted": self.gone,
            "photo(s) changed after they were corrected; check them again": self.recheck,
            "of your boxes matched nobody, in": [file for file, _ in self.unmatched],
        }
        for what, files in lists.items():
            if files:
                named = sorted(set(files))
                more = ", ..." if len(named) > _NAMED else ""
                lines.append(f"{len(files):,} {what}: {', '.join(named[:_NAMED])}{more}")
        return "\n".join(lines)
