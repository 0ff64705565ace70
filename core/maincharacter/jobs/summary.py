"""What a run did, for its last lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from maincharacter.base.columns import NOBODY, UNREADABLE
from maincharacter.engine import Engine
from maincharacter.formats.people import read_part
from maincharacter.jobs.plan import CHANGED, FELL_BACK, LACKS_ROWS, Plan
from maincharacter.jobs.stores import Store
from maincharacter.models.runtime import devices_in_use
from maincharacter.photos.kinds import Skipped
from maincharacter.table.columns import per_photo

_NAMED = 10


@dataclass
class Summary:
    """The counts are of the photos that were done, and the lists name photos.

    Attributes:
        failures: the first few, as `photo: cause`.
        moved: the present name of each photo whose rows followed it.
        changed: done again, since their files had changed.
        recheck: those whose corrections should be looked at again.
        restored: done again, since some of their rows had been deleted.
        gone: not there any more; `pruned` are those whose rows were taken out.
        copies: photos with the same content as an earlier one.
        lacked: photos that the table should have had at the start, and did not.
        redetected, measured, rescored: how many stored photos got a better detector, more cues, or
            the roles of today's model.
        total: photos in the table.
        skipped: the files that were not taken for photos.
        device: where this machine runs the models, such as `CPU` or `CUDA`.
    """

    photos: int = 0
    people: int = 0
    main_characters: int = 0
    nobody: int = 0
    unreadable: int = 0
    failures: list[str] = field(default_factory=list)
    done_before: int = 0
    moved: dict[str, str] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    recheck: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    not_drawn: list[str] = field(default_factory=list)
    lacked: int = 0
    redetected: int = 0
    measured: int = 0
    rescored: int = 0
    total: int = 0
    method: str = ""
    detector: str = ""
    skipped: Skipped = field(default_factory=Skipped)
    device: str = ""

    @classmethod
    def of_run(cls, store: Store, plan: Plan, engine: Engine, rescored: int) -> Self:
        def again(reason: str) -> list[str]:
            return [name for name, why in plan.again.items() if why == reason and name != plan.cut]

        summary = cls(
            done_before=len(plan.listed) - len(plan.to_detect),
            moved=plan.changes.moved,
            changed=again(CHANGED),
            restored=again(LACKS_ROWS),
            gone=plan.gone,
            pruned=plan.pruned,
            lacked=plan.lacked,
            redetected=len(again(FELL_BACK)),
            measured=len(plan.to_measure),
            rescored=rescored,
            total=plan.total,
            method=engine.profile.method,
            detector=engine.detector.name,
            skipped=plan.skipped,
            device=devices_in_use(),
        )
        done = pl.Series([*plan.changes.new, *plan.again], dtype=pl.String).implode()
        hashes = []
        for table in (read_part(file, ["certainty"]) for file in store.files()):
            summary.add(table.filter(pl.col("photo").is_in(done)))
            summary.recheck.extend(table.drop_nulls("recheck")["photo"].unique(maintain_order=True))
            hashes.append(
                table.filter(pl.col("error").is_null()).select("photo", "content_hash").unique()
            )
        present = pl.concat(hashes).drop_nulls().filter(~pl.col("photo").is_in(plan.gone))
        copies = present.sort("photo").filter(~pl.col("content_hash").is_first_distinct())
        summary.copies = copies["photo"].to_list()
        return summary

    def add(self, table: pl.DataFrame) -> Self:
        """Count a table's photos as done."""
        photos = per_photo(table)
        failed = photos.filter(status=UNREADABLE)
        self.photos += photos.height
        self.people += int(photos["people"].sum())
        self.main_characters += int(photos["main_characters"].sum())
        self.nobody += photos.filter(status=NOBODY).height
        self.unreadable += failed.height
        named = failed.head(_NAMED - len(self.failures))
        self.failures += [f"{photo}: {error}" for photo, error in named["photo", "error"].rows()]
        return self

    @property
    def read_nothing(self) -> bool:
        return self.unreadable == self.photos > 0 and not self.done_before

    def __str__(self) -> str:
        counts = (
            f"{self.photos} photos: {self.main_characters} main and "
            f"{self.people - self.main_characters} side characters, "
            f"{self.nobody} photos with nobody, {self.unreadable} unreadable."
        )
        lines = [counts] if self.photos or not self.done_before else []
        lines += [f"  {failure}" for failure in self.failures]
        if self.unreadable > len(self.failures):
            lines.append("  The error column has the causes of the others.")
        kept = sorted(set(self.gone) - set(self.pruned))
        said: dict[str, int | Sequence[str]] = {
            "Moved, with their rows": [f"{old} -> {new}" for old, new in self.moved.items()],
            "Changed, and done again": self.changed,
            "To review, for the reason in their recheck cells; empty those when done": self.recheck,
            "Lacked some rows, which are back without a role": self.restored,
            "Lacked all rows, after an unfinished run or a deletion (to take out a false person, "
            "empty the role and keep the row)": self.lacked,
            "Done again, now that the pose weights are there": self.redetected,
            "Given more cues, without detecting again": self.measured,
            "Rescored with this release's model, keeping corrections": self.rescored,
            "Not found; their rows are kept, and --prune takes out those that are gone": kept,
            "Gone, and taken out of the table": self.pruned,
            "Exact copies of others, counted as photos of their own": self.copies,
            "Not drawn": self.not_drawn,
        }
        if self.done_before:
            lines.append(f"{self.done_before} photos were in the table already.")
        lines += [_listed(what, photos) for what, photos in said.items() if photos]
        if self.skipped:
            lines.append(str(self.skipped))
        if self.total and self.total != self.photos:
            lines.append(f"Photos in the table: {self.total}.")
        return "\n".join(lines)


def _listed(what: str, photos: int | Sequence[str]) -> str:
    if isinstance(photos, int):
        return f"{what}: {photos}."
    more = [f"and {len(photos) - _NAMED} more"] if len(photos) > _NAMED else []
    return "\n  ".join([f"{what}: {len(photos)}.", *photos[:_NAMED], *more])
