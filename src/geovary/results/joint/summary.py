"""The page of text that describes a joint fit."""

from collections.abc import Mapping

import pandas as pd

from geovary.results.joint.tables import Fits, loading_table
from geovary.results.summary import WIDTH, SummaryText, bullets, summary, table_lines


def joint_summary(fits: Fits, checks: Mapping[str, pd.DataFrame]) -> SummaryText:
    failed = [
        f"{name}, {row.check}: {row.finding} {row.advice}".strip()
        for name, table in checks.items()
        for row in table[table["verdict"] == "fail"].itertuples()
    ]
    outcomes = pd.DataFrame(
        [
            (name, fit.design.response, fit.design.family.name, f"{fit.design.observed.sum():,}")
            for name, fit in fits.items()
        ],
        columns=["outcome", "response", "family", "rows"],
    )
    sections = {
        "READ THIS FIRST: a check failed": bullets(failed),
        "Joint model": table_lines(outcomes),
        "Loadings, with 95% intervals": table_lines(loading_table(fits).rename(columns={"note": ""})),
    }
    blocks = ["\n".join([title, *lines]) for title, lines in sections.items() if lines]
    for name, fit in fits.items():
        blocks += [f"Outcome {name} ".ljust(WIDTH, "="), summary(fit, checks[name])]
    return SummaryText("\n\n".join(blocks))
