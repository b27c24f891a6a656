"""The outcomes' tables as one, and the table of loadings."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from geovary.fields.shared import SharedField
from geovary.results.criteria.criteria_table import criteria_table
from geovary.results.estimates.parameter_tables import hyperparameters
from geovary.results.model.fitted_model import FittedModel

Fits = Mapping[str, FittedModel]


def stacked(fits: Fits, table: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    """Each outcome's table in turn, after the columns `outcome` and, if any has several, `part`."""
    tables = {name: table(fit).rename(columns={"outcome": "outcome_"}) for name, fit in fits.items()}
    if any("part" in own for own in tables.values()):
        for name, own in tables.items():
            if "part" not in own:
                own.insert(0, "part", fits[name].design.family.parts[0])
    return pd.concat(tables, names=["outcome"]).reset_index("outcome").reset_index(drop=True)


def hyper_table(fits: Fits, level: float = 0.95) -> pd.DataFrame:
    """Every hyperparameter once. Those of a shared field are listed under the outcome that uses it first."""

    def own(fit: FittedModel) -> pd.DataFrame:
        model = fit.design.latent
        shared = [field for field in model.fields if isinstance(field, SharedField)]
        lent = {h for field in shared for h in field.shown if h not in field.source.hypers}
        return hyperparameters(fit, level).drop(
            index=[i for i, h in enumerate(model.untied_hypers) if h in lent]
        )

    return stacked(fits, own)


def loading_table(fits: Fits, level: float = 0.95) -> pd.DataFrame:
    """A row for each later use of a shared field."""
    rows, firsts = [], dict[Any, str]()
    for name, fit in fits.items():
        model = fit.design.latent
        for field in (field for field in model.fields if isinstance(field, SharedField)):
            first = firsts.setdefault(field.key, name)
            if field.loading is not None:
                row = (
                    hyperparameters(fit, level)
                    .iloc[model.untied_hypers.index(field.loading)]
                    .drop("parameter")
                )
                rows.append({"outcome": name, "share": field.key[0], "first": first, **row})
    columns = ["outcome", "term", "share", "first", "estimate", "sd", "lower", "upper", "note"]
    return pd.DataFrame(rows, columns=columns)


def joint_criteria(fits: Fits) -> pd.Series:
    """The criteria of all the rows together. AIC is that of the whole in each outcome already."""
    table = pd.DataFrame([criteria_table(fit) for fit in fits.values()])
    rows = [fit.design.latent.response.counts.sum() for fit in fits.values()]
    whole = table.sum()
    whole["log_score"] = table["log_score"] @ rows / sum(rows)
    if "aic" in table:
        whole["aic"] = table["aic"].iloc[0]
        # Each outcome's conditional AIC counts the hyperparameters of the fields that it borrows.
        counted = sum(len(fit.design.latent.free) for fit in fits.values())
        posterior: Any = next(iter(fits.values())).posterior
        whole["caic"] -= 2 * (counted - len(posterior.whole.model.free))
    return whole.rename("criteria")
