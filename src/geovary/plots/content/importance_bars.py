"""The importance table as stacked bars."""

from dataclasses import dataclass
from itertools import cycle

import pandas as pd

from geovary.plots.cartography.palette import CATEGORIES, PARTS
from geovary.translation import in_words, tr


@dataclass(frozen=True)
class Share:
    """One bar: a covariate's share of the variance, its interval, and the parts that it is split into."""

    label: str
    estimate: float
    lower: float
    upper: float
    parts: dict[str, float]


def share_rows(importance: pd.DataFrame) -> list[Share]:
    rows = []
    keys = ["predictor", "covariate"] if "predictor" in importance else ["covariate"]
    for (*predictor, covariate), table in importance.groupby(keys, sort=False):
        total = table[table["part"] == "total"].iloc[0]
        split = table[table["part"] != "total"]
        parts = dict(zip(split["part"], split["estimate"], strict=True)) or {"residual": total["estimate"]}
        label = {"Intercept": tr("Baseline"), "Residual": tr("Residual")}.get(covariate, str(covariate))
        if predictor:
            label = tr("{text} ({detail})", text=label, detail=in_words(predictor[0]))
        rows.append(Share(label, total["estimate"], total["lower"], total["upper"], parts))
    return rows


def part_styles(rows: list[Share]) -> dict[str, tuple[str, str]]:
    """The name and colour of each part in these bars, in the legend's order. A new kind of term comes last."""
    shown = dict.fromkeys(part for row in rows for part in row.parts)
    new = zip((part for part in shown if part not in PARTS), cycle(CATEGORIES[6:]))
    styles = {part: PARTS[part] for part in PARTS if part in shown} | {part: (part, c) for part, c in new}
    return {part: (in_words(name), colour) for part, (name, colour) in styles.items()}
