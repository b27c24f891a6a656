"""The page of text that describes a fit."""

from textwrap import fill

import numpy as np
import pandas as pd

from geovary.design.specification.model_formula import formula_text
from geovary.read.notes import counted
from geovary.results.criteria.criteria_table import criteria_table
from geovary.results.criteria.goodness_of_fit import goodness_of_fit, has_goodness
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.results.estimates.parameter_tables import (
    AT_ZERO,
    HELD,
    effective_df,
    fixed_table,
    hyperparameters,
    log_likelihood,
    parameter_count,
    ratios_table,
)
from geovary.results.estimates.ratios import BASELINE
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import joined, tr, translated

WIDTH = 100
MOST_ROWS = 40

_METHODS = {
    "bayes": tr("Bayes, nested Laplace approximation integrated over the hyperparameters"),
    "ml": tr("maximum likelihood, Laplace approximation"),
    "reml": tr("REML (empirical Bayes), Laplace approximation"),
    "mcmc": "Bayes, MCMC",
}
_CRITERIA = {"aic": "AIC", "caic": "conditional AIC", "dic": "DIC", "waic": "WAIC", "log_score": "log score"}
_FORMATS = {"p_positive": ".3f", "edf": ".1f"}


class SummaryText(str):
    """Text that shows as itself at a prompt or in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summary(fit: FittedModel, checks: pd.DataFrame) -> SummaryText:
    failed = checks[checks["verdict"] == "fail"]
    alarms = [f"{row.check}: {row.finding} {row.advice}".strip() for row in failed.itertuples()]
    sections = {
        "READ THIS FIRST: a check failed": bullets(alarms),
        "Model": [_wrapped(f"{name:<8} {value}", 9) for name, value in description(fit).items()],
        "Fixed effects, per unit, with 95% intervals": table_lines(_fixed(fit)),
        "The same as ratios": table_lines(_ratios(fit)),
        "Local coefficients: how their estimates spread": table_lines(_local(fit)),
        "Hyperparameters, with 95% intervals": table_lines(_hyper_rows(fit)),
        "Effective degrees of freedom": table_lines(effective_df(fit)) if fit.design.effects else [],
        "Criteria (lower is better)": _criteria(fit),
        "Fit to these same rows": _goodness(fit),
        "Checks": [
            _wrapped(f"{row.verdict:<5} {row.check}: {row.finding}", 6) for row in checks.itertuples()
        ],
        "Notes": bullets([*fit.design.notes, *fit.notes]),
    }
    blocks = ["\n".join([title, *lines]) for title, lines in sections.items() if lines]
    return SummaryText("\n\n".join(blocks))


def description(fit: FittedModel) -> dict[str, str]:
    """What was fitted, as labelled lines."""
    design, settings = fit.design, fit.settings
    method = _METHODS[fit.method]
    if fit.method == "bayes" and not settings.integrate:
        method = tr("Bayes, Laplace approximation at the mode of the hyperparameters")
    if fit.method == "mcmc":
        figures = fit.posterior.diagnostics.figures
        method = tr(
            "{method}, {chains} chains of {draws:,} draws, seed {seed}; largest R-hat {r_hat:.3f}, smallest ESS "
            "{ess:,.0f}",
            method=method,
            chains=settings.chains,
            draws=settings.draws,
            seed=settings.seed,
            r_hat=figures["r_hat"],
            ess=figures["ess"],
        )
    rows, lacking = int(design.observed.sum()), int((~design.observed).sum())
    text = formula_text(design.formulas) if not isinstance(fit.model.formula, str) else fit.model.formula
    outcome = design.response_reader.describe(design.response)
    lines = {
        "Formula": text if isinstance(text, str) else "; ".join(text),
        "Response": "" if outcome == design.response else outcome,
        "Family": tr(
            "{family}, {links} link",
            family=repr(design.family).replace("()", ""),
            links=joined(design.family.links),
        ),
        "Method": translated(method),
        "Data": tr(
            "{rows:,} rows, and {lacking:,} with no response, which are predicted", rows=rows, lacking=lacking
        )
        if lacking
        else counted(rows, "row"),
        "Space": "" if design.space is None else design.space.describe(),
        "Time": "" if design.axis is None else design.axis.describe(),
    }
    return {name: value for name, value in lines.items() if value}


def _fixed(fit: FittedModel) -> pd.DataFrame:
    table = fixed_table(fit)
    return table.assign(term=table.pop("label")) if "label" in table else table


def _ratios(fit: FittedModel) -> pd.DataFrame:
    table = ratios_table(fit)
    if table.empty:
        return table
    table = table[~table["measure"].str.startswith(BASELINE)]
    return table.assign(term=table["label"]).filter(["part", "term", "estimate", "lower", "upper", "measure"])


def _goodness(fit: FittedModel) -> list[str]:
    if not has_goodness(fit.design):
        return []
    values = goodness_of_fit(fit)
    shown = {"R-squared": values["r2"], "RMSE": values["rmse"], "mean absolute error": values["mae"]}
    return [
        "  " + "   ".join(f"{name} {_number(value)}" for name, value in shown.items() if not np.isnan(value))
    ]


def _local(fit: FittedModel) -> pd.DataFrame:
    design, rows = fit.design, []
    for c in design.coefficients:
        if c.over_space or c.over_time:
            values = local_coefficient(fit, c.name, part=c.part).matrix @ fit.posterior.estimate
            over = " and ".join(name for name, on in (("space", c.over_space), ("time", c.over_time)) if on)
            spread = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
            rows.append(
                [
                    design.family.labelled(c.part, c.name),
                    over,
                    *np.where(abs(spread) > 1e-6 * abs(spread).max(), spread, 0.0),
                ]
            )
    return pd.DataFrame(rows, columns=["coefficient", "over", "least", "25%", "median", "75%", "greatest"])


def _hyper_rows(fit: FittedModel) -> pd.DataFrame:
    table = hyperparameters(fit)
    zero, held = table["note"] == AT_ZERO, table["note"] == HELD
    bounds = [
        f"{AT_ZERO} (at most {_number(u)})" if u < np.inf else f"{AT_ZERO}, but no upper bound either"
        for u in table["upper"]
    ]
    table["note"] = table["note"].where(~zero, pd.Series(bounds, dtype=str))
    table.loc[zero | held, ["sd", "lower", "upper"]] = np.nan
    if fit.plug_in:
        table.loc[zero, "estimate"] = 0.0
    return table.rename(columns={"note": ""})


def _criteria(fit: FittedModel) -> list[str]:
    values = criteria_table(fit)
    shown = [
        f"{label} {values[name]:.{4 if name == 'log_score' else 1}f}"
        for name, label in _CRITERIA.items()
        if name in values
    ]
    name = {"ml": "Log likelihood", "reml": "Restricted log likelihood"}.get(fit.method, "Log evidence")
    loglik = log_likelihood(fit)
    likelihood = [f"  {name} {loglik:.3f}, df {parameter_count(fit)}"] if np.isfinite(loglik) else []
    return ["  " + "   ".join(shown), *likelihood]


def table_lines(table: pd.DataFrame) -> list[str]:
    if table.empty:
        return []
    columns = []
    for name in table.columns:
        values = table[name].iloc[:MOST_ROWS]
        numeric = values.dtype.kind == "f"
        cells = [
            format(v, _FORMATS[name]) if name in _FORMATS else _number(v) if numeric else str(v)
            for v in values
        ]
        width = max(map(len, [name, *cells]))
        columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in [name, *cells]])
    more = [f"  and {len(table) - MOST_ROWS:,} more rows"] if len(table) > MOST_ROWS else []
    lines = []
    for *cells, last in zip(*columns, strict=True):
        line = "  ".join(["", *cells, last]).rstrip()
        long_note = table.columns[-1] == "" and len(line) > WIDTH
        lines += ["  ".join(["", *cells]).rstrip(), f"    ({last.strip()})"] if long_note else [line]
    return lines + more


def _number(value: float) -> str:
    """Three significant digits or more, in scientific notation only at the extremes."""
    if np.isnan(value):
        return ""
    if value == 0 or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:.{max(0, 3 - max(int(np.floor(np.log10(abs(value)))), -9) - (abs(value) < 1))}f}"


def bullets(texts: list[str]) -> list[str]:
    return [_wrapped(f"- {text}", 2) for text in texts]


def _wrapped(text: str, hang: int) -> str:
    return fill(
        text,
        WIDTH,
        initial_indent="  ",
        subsequent_indent=" " * (2 + hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
