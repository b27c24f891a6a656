"""The importance table as stacked bars."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Share:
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
        label = ("Baseline" if covariate == "Intercept" else str(covariate)) + "".join(
            f" ({p})" for p in predictor
        )
        rows.append(Share(label, total["estimate"], total["lower"], total["upper"], parts))
    return rows
