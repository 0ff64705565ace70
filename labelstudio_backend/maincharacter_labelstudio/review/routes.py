"""The route by which a task came to be reviewed, as planned and as it happened."""

from maincharacter.labels.label_studio import Json
from maincharacter.labels.sampling import (
    BLIND,
    LEAST_CERTAIN,
    PRE_ANNOTATED,
    RANDOM,
    SELECTED,
    STRATIFIED,
)

_SELECTION_BY_SAMPLING = {"Uniform sampling": RANDOM, "Uncertainty sampling": LEAST_CERTAIN}


def selection_of(route: str) -> str:
    return route.partition(" ")[0]


def is_blind(task: Json) -> bool:
    return str(task["data"].get("route")).split()[-1:] == [BLIND]


def route_taken(task: Json, sampling: str, saw_prediction: bool) -> str:
    """The planned route, unless what happened is less trustworthy.

    Args:
        sampling: the project's setting, which decides for tasks without a plan.
        saw_prediction: whether any annotator started from a prediction.
    """
    planned, _, shown = str(task["data"].get("route")).partition(" ")
    has_plan = planned in (RANDOM, STRATIFIED, LEAST_CERTAIN, SELECTED)
    by_sampling = _SELECTION_BY_SAMPLING.get(sampling, SELECTED)
    # A prediction that was merely there to look at may have been seen too.
    blind = not (shown == PRE_ANNOTATED or saw_prediction or task.get("predictions"))
    reordered = by_sampling == LEAST_CERTAIN and not blind
    selection = planned if has_plan and not reordered else by_sampling
    return f"{selection} {BLIND if blind else PRE_ANNOTATED}"
