"""What a long job did, for its last lines."""

from collections import Counter
from dataclasses import dataclass, field

_FAILURES_NAMED = 10


@dataclass
class Tally:
    """`counts` by what happened, and the cause for each photo that `failed`."""

    counts: Counter[str] = field(default_factory=Counter)
    failed: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = self.counts + Counter(unreadable=len(self.failed))
        lines = [", ".join(f"{n} {what}" for what, n in counts.items()) or "nothing to do"]
        lines += [f"  {name}: {why}" for name, why in list(self.failed.items())[:_FAILURES_NAMED]]
        if len(self.failed) > _FAILURES_NAMED:
            lines.append(f"  and {len(self.failed) - _FAILURES_NAMED} more")
        return "\n".join(lines)
