"""What the user has chosen in the panel. The App sends it with each request."""

import hashlib
import json
from functools import cached_property
from typing import Any

from maincharacter.base.columns import MAIN
from maincharacter.labels.base import role_of
from maincharacter.methods.profile import Profile
from maincharacter_fiftyone import PLUGIN
from maincharacter_fiftyone.app.panel.widgets import event
from maincharacter_fiftyone.store import private
from maincharacter_fiftyone.store.collection import Photos, Samples
from maincharacter_fiftyone.store.fields import Fields, label_fields, result_fields
from maincharacter_fiftyone.store.statistics import Statistics, statistics
from maincharacter_fiftyone.store.upgrades import upgrade

DATASET, VIEW = "dataset", "view"
_SHOWN = "shown"


class State:
    """Values are stored as JSON text, since the App merges lists and objects into the old ones."""

    def __init__(self, ctx: Any) -> None:
        self.ctx, self.dataset = ctx, ctx.dataset

    def get(self, name: str, default: Any = None) -> Any:
        stored = json.loads(self.ctx.panel_state.get(self._key(name)) or "null")
        return default if stored is None else stored

    def set(self, **values: Any) -> None:
        """Store choices, and in the same step that the panel shows them: a render must follow."""
        changed = {self._key(name): json.dumps(value) for name, value in values.items()}
        self.ctx.panel_state.update(changed)
        self.ctx.panel.set_state(changed | {_SHOWN: self._fingerprint()})

    @property
    def is_shown(self) -> bool:
        return self.ctx.panel_state.get(_SHOWN) == self._fingerprint()

    def one_of(self, name: str, options: list[str]) -> str:
        """The stored choice if it is still on offer, and else the first."""
        return self.get(name) if self.get(name) in options else next(iter(options), "")

    @cached_property
    def fields(self) -> Fields:
        fields = Fields.at(self.dataset, self.one_of("label_field", result_fields(self.dataset)))
        if fields.label and not self.dataset.has_sample_field(fields.record):
            upgrade(self.dataset, fields)
        return fields

    @cached_property
    def samples(self) -> Samples:
        return self.ctx.view if self.get("scope") == VIEW else self.dataset

    @cached_property
    def photos(self) -> Photos:
        return Photos.of(self.samples)

    @cached_property
    def whole(self) -> Samples:
        """The photos with all their people, as they are counted, also if the view hides some."""
        return self.photos.whole(self.fields.detections)

    def prompt(self, operator: str, **params: Any) -> None:
        """Open an operator's form for the panel's photos, whichever of them are ticked."""
        is_view = self.get("scope") == VIEW and private.has_stages(self.ctx.view)
        params["view_target"] = "CURRENT_VIEW" if is_view else "DATASET"
        params |= {"label_field": self.fields.label} if self.fields.label else {}
        self.ctx.prompt(f"{PLUGIN}/{operator}", params, on_success=event("refresh"))

    @cached_property
    def ticked(self) -> list[str]:
        """The ids of the open photo, or else of the ticked ones. Of patches, their photos'."""
        chosen = [self.ctx.current_sample] if self.ctx.current_sample else list(self.ctx.selected)
        if chosen and private.is_patches(self.ctx.view):
            return self.ctx.view.select(chosen, ordered=True).values("sample_id") or chosen
        return chosen

    @property
    def revision(self) -> str:
        return repr(Photos(self.dataset).revision())

    @property
    def counted(self) -> Statistics:
        return statistics(self.photos, self.fields)

    @property
    def applied(self) -> Profile:
        """The profile that most of the photos have."""
        return Profile.from_label(self.counted.profiles.most_common(1)[0][0])

    @property
    def profile(self) -> Profile:
        """The profile on the sliders."""
        return self.draft or self.applied

    @property
    def draft(self) -> Profile | None:
        return Profile.from_dict(stored) if (stored := self.get("draft")) else None

    @cached_property
    def expert(self) -> str:
        return self.one_of("expert", label_fields(self.dataset))

    @cached_property
    def main_labels(self) -> list[str]:
        """The expert's labels, if none of them says main and the user must choose."""
        words = self.dataset.distinct(f"{self.expert}.detections.label")
        roles = set(map(role_of, words))
        return words[:50] if None in roles and MAIN not in roles else []

    @property
    def main_label(self) -> str | None:
        return self.get("main_label") if self.get("main_label") in self.main_labels else None

    def _key(self, name: str) -> str:
        """The panel outlives a change of dataset."""
        return f"chosen_{private.dataset_id(self.dataset)}_{name}"

    def _fingerprint(self) -> str:
        """A digest of all that the panel's look depends on."""
        request, stored = self.ctx.request_params, self.ctx.panel_state
        view = [request.get(part) for part in ("view", "view_name", "filters", "extended")]
        depends_on = (
            sorted(item for item in stored.items() if item[0].startswith(self._key(""))),
            view if self.get("scope") == VIEW else None,
            self.ctx.current_sample or (self.get("tab") in ("Why", "Find") and self.ctx.selected),
            list(self.dataset.get_field_schema()),
            self.dataset.list_brain_runs(),
            self.revision,
        )
        return hashlib.sha256(repr(depends_on).encode()).hexdigest()[:16]
