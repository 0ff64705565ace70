"""Label Studio's regions, whose boxes are in percent of the upright photo."""

from collections.abc import Sequence

from maincharacter.labels.label_studio import Json
from maincharacter_labelstudio.client.config import Layout

_DECIMALS = 4


def region(
    layout: Layout,
    region_id: str,
    role: str,
    box: Sequence[float],
    score: float | None,
    explanation: str,
) -> Json:
    """`box` is x1, y1, x2, y2 in shares of the photo. Label Studio checks nothing, so we clip."""
    x1, y1, x2, y2 = (round(100 * min(max(share, 0), 1), _DECIMALS) for share in box)
    value = {
        "x": x1,
        "y": y1,
        "width": round(x2 - x1, _DECIMALS),
        "height": round(y2 - y1, _DECIMALS),
    }
    return {
        "id": region_id,
        "from_name": layout.control,
        "to_name": layout.image,
        "type": "rectanglelabels",
        "value": value | {"rotation": 0, "rectanglelabels": [layout.labels[role]]},
        **({} if score is None else {"score": score}),
        **({"meta": {"text": [explanation]}} if explanation else {}),
    }
