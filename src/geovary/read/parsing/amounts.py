"""Numbers that are written with a sign or a unit, such as $1.7, (3.2), <5 or 12 kg."""

import re
import unicodedata

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.translation import tr

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥￥₹₩₽]|(?:USD|EUR|GBP|CNY|RMB|BRL|CHF|JPY|INR|CAD|AUD|Rs\.?) ?)"
AMOUNT = (
    r"(?P<bound>[<>≤≥]=? ?)?(?:~|≈|ca?\. ?|approx\.? ?|about )?"
    rf"(?P<opening>[-+−–(\[ ]*)(?P<currency>{_CURRENCY})?(?P<sign>[-+−–( ]*)"
    r"(?P<number>[.,]?\d(?:[\d.,]|[ '’]\d{3})*(?:[eE][-+]?\d+)?) ?"
    r"(?P<unit>[%‰$€£¥]|[°℃µ]?[^\W\d_]{1,10}(?:/\w{1,6})?|[°℃])?"
    r"(?P<closing>[-)\]*†‡ ]*)(?P<remark>(?:±|\+/-) ?[\d.,]+|\([-\d.,;–% ]+\))?"
)
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# More whole numbers than this with one unit are measurements, and not doses or grades such as "5 mg".
_MOST_GRADES = 12


def amount_parts(text: pd.Index) -> pd.DataFrame:
    """The pieces of each value, under the names in `AMOUNT`. A row is all missing if its value is no amount."""
    cells = pd.Series(text, dtype=object).str.normalize("NFKC").str.strip().astype(object)
    return cells.str.extract(f"^{AMOUNT}$")


def amounts_among(levels: pd.Index, counts: Array) -> Array | None:
    """Which of a text column's distinct values are amounts; None unless most values, or most rows, are."""
    if not any(re.search(r"\d", unicodedata.normalize("NFKC", str(level))) for level in levels):
        return None
    parts = amount_parts(levels)
    found = parts["number"].notna().to_numpy()
    worded = parts["unit"].fillna("").astype(str).str.contains(r"[^-%‰$€£¥]").to_numpy()
    alike = parts["number"].groupby(parts["unit"]).transform("size").to_numpy(float)
    fraction = parts["number"].fillna("").astype(str).str.contains("[.,]").to_numpy()
    found = found & (~worded | (alike > _MOST_GRADES) | (fraction & worded).any())
    # Bounds alone, such as <65 and >=65, are classes.
    if not (found & parts["bound"].isna().to_numpy()).any():
        return None
    return found if 2 * found.sum() > len(found) or 2 * counts[found].sum() > counts.sum() else None


def bare_amounts(column: pd.Series, name: str) -> pd.Series:
    """Each amount as a signed number without its unit. Other cells, and bounds such as <5, stay as they are."""
    text = column.dropna().astype(str)
    levels = pd.Index(text.unique())
    parts = amount_parts(levels).set_axis(levels)
    parts = parts[parts["number"].notna() & parts["bound"].isna()].fillna("").astype(str)
    units = (parts["currency"].str.strip() + parts["unit"]).unique()
    if len(units := units[units != ""]) > 1:
        raise GeovaryError(
            tr(
                "Column {name!r} mixes the units {units}. Write every amount in one of them.",
                name=name,
                units=listing(units),
            )
        )
    negative = (parts["opening"] + parts["sign"]).str.contains("[-−–(]") | parts["closing"].str.contains("-")
    bare = parts["number"].mask(negative, "-" + parts["number"]).to_dict()
    return column.astype(object).map(lambda cell: bare.get(str(cell), cell), na_action="ignore")


def is_plain(levels: pd.Index) -> Array:
    return np.asarray(levels.astype(str).str.strip().str.fullmatch(_PLAIN), bool)


def stray_text(column: pd.Series) -> list[str]:
    """The values that keep a column of numbers from being one, such as "<5" or "12 kg"."""
    if not (pd.api.types.is_object_dtype(column) or pd.api.types.is_string_dtype(column)):
        return []
    counts = column.dropna().astype(str).value_counts(sort=False)
    if amounts_among(counts.index, counts.to_numpy()) is None:
        return []
    return list(counts.index[~is_plain(counts.index)])
