"""First guesses at what the user will choose, and the formula that their choices spell."""

from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from geovary.design.syntax import quote
from geovary.domains.ids import loose_key
from geovary.families import resolve
from geovary.names import folded

FAMILIES = {
    "nbinom2": "Counts (negative binomial)",
    "gaussian": "Measurements (Gaussian)",
    "binomial": "Yes or no, or successes in trials (binomial)",
    "tweedie": "Amounts with zeros (Tweedie)",
    "lognormal": "Positive amounts (lognormal)",
    "gamma": "Positive amounts (gamma)",
    "beta": "Shares between 0 and 1 (beta)",
    "student": "Measurements with outliers (Student)",
    "poisson": "Counts with no extra noise (Poisson)",
    "nbinom1": "Counts, variance in step with the mean (nbinom1)",
    "zi_nbinom2": "Counts with extra zeros (negative binomial)",
    "zi_poisson": "Counts with extra zeros (Poisson)",
    "delta_gamma": "Presence, then amount (delta gamma)",
    "delta_lognormal": "Presence, then amount (delta lognormal)",
}
ROLES = {
    "both": "Varies in space and time",
    "space": "Varies in space",
    "time": "Varies in time",
    "spacetime": "Each place has its own trend",
    "shared": "Shared: the same everywhere",
    "curve": "Shared, but curved",
}
TIME_NAMES = (
    "year",
    "period",
    "date",
    "time",
    "week",
    "month",
    "ano",
    "año",
    "data",
    "年份",
    "年",
    "时间",
    "日期",
)
_COORDINATES = (
    "lon lat",
    "longitude latitude",
    "long lat",
    "lng lat",
    "经度 纬度",
    "easting northing",
    "x y",
    "x_km y_km",
)
# The log of an exposure is an offset only where the mean has a log link.
WITH_EXPOSURE = [name for name in FAMILIES if (family := resolve(name)).links[family.offset_part] == "log"]


def named(columns: Iterable[str], usual: Iterable[str]) -> str:
    """The first column with one of the usual names, or ""."""
    known = {folded(column): column for column in columns}
    return next((known[name] for name in map(folded, usual) if name in known), "")


def likely_coordinates(columns: Collection[str]) -> list[str]:
    pairs = ([named(columns, [name]) for name in pair.split()] for pair in _COORDINATES)
    return next(filter(all, pairs), ["", ""])


def likely_ids(table: pd.DataFrame, shapes: pd.DataFrame) -> tuple[str, str]:
    """The table's column and the map's that have most values in common. Codes go before names."""
    keys = {
        name: set(map(loose_key, cells.tolist()))
        for name, cells in shapes.items()
        if str(cells.dtype) != "geometry" and cells.astype(str).is_unique
    }
    best, pair = (0.0, False, False), ("", "")
    for name, cells in table.items():
        values = set(map(loose_key, cells.dropna().astype(str).drop_duplicates()[:500].tolist()))
        for key, ids in keys.items():
            share = len(values & ids) / max(len(values), min(len(ids), 500), 1)
            score = share, folded(name) == folded(key), all(value.isdigit() for value in values)
            if share and score > best:
                best, pair = score, (str(name), str(key))
    return pair


def likely_family(response: pd.Series) -> str:
    values = response.dropna()
    if values.dtype.kind not in "iuf" or values.isin([0, 1]).all():
        return "binomial" if values.nunique() <= 2 else "gaussian"
    if values.min() >= 0 and (values % 1 == 0).all():
        return "nbinom2"
    return "tweedie" if values.min() == 0 and (values == 0).mean() > 0.1 else "gaussian"


def roles(timed: bool) -> dict[str, str]:
    return {role: text for role, text in ROLES.items() if timed or role in ("space", "shared", "curve")}


def formula(response: str, exposure: str, baseline: str, covariates: Mapping[str, str]) -> str:
    """`baseline` and each covariate's value are among ROLES."""

    def having(*wanted: str) -> list[str]:
        return [quote(name) for name, role in covariates.items() if role in wanted]

    terms = [f"offset(log({quote(exposure)}))"] if exposure else []
    terms += [*having("shared"), *(f"s({name})" for name in having("curve"))]
    if baseline == "both" and having("both") and not having("space", "time"):
        terms.append(f"vary({' + '.join(having('both'))})")
        kinds = {}
    else:
        kinds = {"space": ("space", "both"), "time": ("time", "both")}
    for kind, wanted in {**kinds, "spacetime": ("spacetime",)}.items():
        if baseline in wanted or having(*wanted):
            terms.append(f"{kind}({' + '.join([str(int(baseline in wanted)), *having(*wanted)])})")
    return f"{quote(response)} ~ {' + '.join(terms) or '1'}"
