"""What a long job did, for its last lines."""

from collections import Counter
from dataclasses import dataclass, field

_PHOTOS_NAMED = 10


@dataclass
class Tally:
    """`counts` by what happened, the cause for each photo that `failed`, and other `remarks`."""

    counts: Counter[str] = field(default_factory=Counter)
    failed: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = self.counts + Counter(unreadable=len(self.failed))
        lines = [", ".join(f"{n} {what}" for what, n in counts.items()) or "nothing to do"]
        for named in (self.failed, self.remarks):
            lines += [f"  {name}: {what}" for name, what in list(named.items())[:_PHOTOS_NAMED]]
            if len(named) > _PHOTOS_NAMED:
                lines.append(f"  and {len(named) - _PHOTOS_NAMED} more")
        return "\n".join(lines)
