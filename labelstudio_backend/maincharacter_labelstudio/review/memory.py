"""What a project remembers. It is a comment in its labelling config, so every machine has it."""

import json
import re
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from maincharacter.errors import MainCharacterError
from maincharacter.labels.variables import Variable
from maincharacter.methods.profile import Profile, choose_profile
from maincharacter_labelstudio.client.config import read_layout
from maincharacter_labelstudio.client.screen import END, START, questions
from maincharacter_labelstudio.settings import DEFAULT_BLIND

_RECORD = re.compile(re.escape(START) + r"\s*(\{.*?\})?\s*-->", re.DOTALL)


class Memory(BaseModel, frozen=True, extra="forbid"):
    """The options that `setup` and `push` were given, under their names. None is the default.

    Attributes:
        titles: those by which `setup` finds the project, whatever it is called now.
        drawn_from: how many photos there were when its random sample was begun.
        profile: as its file has it.
    """

    format: Literal[1] = 1
    titles: list[str] = []
    blind: float | None = Field(default=None, ge=0, le=1)
    seed: int = 0
    random: int | None = Field(default=None, ge=0)
    least_certain: int = Field(default=0, ge=0)
    drawn_from: int | None = None
    keep_metadata: bool = False
    codebook: list[Variable] = []
    method: str | None = None
    profile: dict[str, Any] | None = None
    detector: str | None = None
    size: int | None = None

    @classmethod
    def of(cls, config: str) -> Self:
        found = _RECORD.search(config)
        try:
            return cls.model_validate_json(found[1]) if found and found[1] else cls()
        except ValidationError as error:
            raise MainCharacterError(
                f"the settings in the project's labelling config are damaged, or of a later "
                f"release ({_first_fault(error)})"
            ) from None

    def updated(self, **given: Any) -> Self:
        """With those of the options that are not None."""
        given = {name: value for name, value in given.items() if value is not None}
        if "method" in given or "profile" in given:
            chosen = choose_profile(given.get("method"), given.get("profile"))
            stored = chosen.to_dict() if "profile" in given else None
            given |= {"method": chosen.method, "profile": stored}
        try:
            return self.model_validate(dict(self) | given)
        except ValidationError as error:
            raise MainCharacterError(_first_fault(error)) from None

    def blind_share(self, is_sample: bool = False) -> float:
        """A sample's labels are to correct the model, so by default they must not lean on it."""
        return (1 if is_sample else DEFAULT_BLIND) if self.blind is None else self.blind

    @property
    def variables(self) -> list[Variable]:
        """For reading reviews, which may hold a value that the codebook has since dropped."""
        return [replace(variable, is_closed=False) for variable in self.codebook]

    def chosen_profile(self) -> Profile:
        try:
            return Profile.from_dict(self.profile) if self.profile else choose_profile(self.method)
        except MainCharacterError as error:
            raise MainCharacterError(
                f"the project's profile cannot be used, so give --profile or --method: {error}"
            ) from error

    def written_into(self, config: str) -> str:
        """The config with these settings, and with a question for each variable."""
        stored = {"format": self.format} | self.model_dump(exclude_defaults=True)
        # A comment cannot hold two hyphens, and the editor looks for tags even inside one.
        record = re.sub(r"(?<=-)-|[<>$]", lambda c: f"\\u{ord(c[0]):04x}", json.dumps(stored))
        ours = f"{START} {record} -->\n{questions(self.codebook, read_layout(config))}{END}"
        before, is_marked, rest = config.partition(START)
        if not is_marked:
            before, closing, after = config.rpartition("</View>")
            return f"{before}{ours}\n{closing}{after}"
        return before + ours + rest.partition(END if END in rest else "-->")[2]


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    name = ".".join(map(str, fault["loc"])).replace("_", "-")
    return f"{name}: {fault['msg'].lower()}, got {str(fault['input'])[:40]}"
