"""The data files of Stata, SPSS, SAS and R."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column
from geovary.read.formats.archives import choose
from geovary.read.notes import counted, with_notes

PROGRAMS = {
    ".dta": "Stata",
    **dict.fromkeys((".sav", ".zsav", ".por"), "SPSS"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "SAS"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "R"),
}
_READERS = {".zsav": "sav", ".xpt": "xport"}
# Stata counts months, quarters and half-years from 1960. These are the months in each.
_STATA_PERIODS = {"%tm": 1, "%tq": 3, "%th": 6}

# A table, the labels of each column's codes, and notes on what was left out.
_Labelled = tuple[pd.DataFrame, dict[str, Mapping[Any, str]], list[str]]


def read_statistical(
    path: Path, sheet: str | None, encoding: str | None, codes: Collection[str]
) -> pd.DataFrame:
    """A column whose every value has a label becomes categories, unless it is among `codes`."""
    program = PROGRAMS[path.suffix.lower()]
    try:
        with warnings.catch_warnings(action="ignore"):
            table, labels, notes = (
                _from_r(path, sheet, encoding) if program == "R" else _from_readstat(path, encoding)
            )
    except (GeovaryError, MemoryError):
        raise
    except Exception as error:  # The libraries raise whatever a damaged file leads them to.
        raise GeovaryError(
            f"Could not read {path.name!r} as a data file of {program}: {str(error) or type(error).__name__}. "
            f"Save it again from {program}, or export it as CSV."
        ) from error
    if not len(table):
        raise GeovaryError(f"{path.name!r} has no rows.")
    kept = {find_column(table.columns, name) for name in codes}
    relabelled = []
    for name, cells in table.items():
        values = table[name] = _plain(cells)
        names = {} if name in kept else labels.get(name, {})
        found = sorted(values.dropna().unique()) if names else []
        labelled = [code for code in found if code in names]
        if labelled and len(labelled) == len(found):
            levels = list(dict.fromkeys(names[code] for code in found))
            table[name] = pd.Categorical(values.map(names), levels)
            relabelled.append(name)
        elif labelled:
            shown = listing(f"{code} = {names[code]}" for code in labelled)
            notes.append(f"Kept the codes of {name!r}, as only some have labels: {shown}.")
    if relabelled:
        notes.append(
            f"Read {listing(relabelled, most=10)} as categories, by the labels in {path.name!r}. For the numbers "
            f"instead: read_table(path, codes=[{relabelled[0]!r}]), or --codes on the command line."
        )
    return with_notes(table, notes)


def _plain(cells: pd.Series) -> pd.Series:
    """A column in the type that it would have from a text file."""
    kind = pd.api.types.infer_dtype(cells, skipna=True)
    if kind == "string":
        text = cells.astype(object)
        return pd.Series(text.where(text.notna() & (text.str.strip() != ""), None).tolist())
    if kind in ("date", "datetime"):
        return pd.to_datetime(cells)
    if kind == "boolean":
        return cells.astype(float if cells.hasnans else bool)
    if kind not in ("integer", "floating"):
        return cells
    if kind == "integer" and not cells.hasnans:
        return cells.astype(np.int64)
    numbers = cells.astype(float)
    return numbers.astype(np.int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def _from_readstat(path: Path, encoding: str | None) -> _Labelled:
    import pyreadstat

    suffix = path.suffix.lower()
    read = getattr(pyreadstat, f"read_{_READERS.get(suffix, suffix[1:])}")
    options = {"user_missing": True} if suffix in (".sav", ".zsav") else {}
    table, about = read(
        str(path), **options, **({"encoding": encoding} if encoding and suffix != ".por" else {})
    )
    for name, stored in about.readstat_variable_types.items():
        if stored == "float" and table[name].dtype == float:
            # Through text, the 0.1 that Stata holds in four bytes stays 0.1.
            table[name] = table[name].to_numpy(np.float32).astype(str).astype(float)
        if months := _STATA_PERIODS.get(str(about.original_variable_types.get(name)).replace("-", "")[:3]):
            years, month = divmod(months * table[name].astype(float), 12)
            table[name] = pd.to_datetime({"year": 1960 + years, "month": month + 1, "day": 1})
    notes = []
    for name, ranges in about.missing_ranges.items():
        cells = table[name]
        declared = np.any([cells.between(limits["lo"], limits["hi"]) for limits in ranges], axis=0)
        if declared.any():
            table[name] = cells.mask(declared)
            notes.append(
                f"Read {listing(cells[declared].unique().tolist())} as missing in {counted(declared.sum(), 'cell')} "
                f"of {name!r}, as {path.name!r} declares."
            )
    return table, about.variable_value_labels, notes


def _from_r(path: Path, sheet: str | None, encoding: str | None) -> _Labelled:
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, about: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": _instants,
        "haven_labelled": _labelled,
        "integer64": _long_integers,
        "data.frame": _Frame,
    }
    parsed = rdata.parser.parse_file(path, extension=path.suffix.lower().replace("rdata", "rda"))
    objects = dict(_tagged(parsed.object)) or {path.stem: parsed.object}
    # A saved workspace also holds functions and models, which cannot be converted.
    frames = [name for name, value in objects.items() if _is_frame(value)]
    name = choose(frames, sheet, path, "table")
    converter = rdata.conversion.SimpleConverter(
        classes, default_encoding=encoding or parsed.extra.encoding or "utf-8"
    )
    table, labels, notes = converter.convert(objects[name]).read(path.name)
    if sheet is None and (others := [other for other in objects if other != name]):
        notes.append(f"Read {name!r} from {path.name!r}, and left out its other objects: {listing(others)}.")
    return table, labels, notes


def _tagged(pairs: Any) -> Iterator[tuple[str, Any]]:
    """The names and values in one of R's linked lists, such as a workspace or an object's attributes."""
    while pairs is not None and pairs.info.type.name == "LIST":
        symbol = pairs.tag.referenced_object or pairs.tag
        yield symbol.value.value.decode(errors="replace"), pairs.value[0]
        pairs = pairs.value[1]


def _is_frame(value: Any) -> bool:
    classes = dict(_tagged(value.attributes)).get("class")
    return classes is not None and any(name.value == b"data.frame" for name in classes.value)


class _Frame:
    """R's data frame, whose columns may be lists, matrices or shapes that no table can hold."""

    def __init__(self, columns: Mapping[Any, Any], about: Mapping[str, Any]) -> None:
        self.columns, self.row_names = columns, np.asarray(about.get("row.names", []))

    def read(self, source: str) -> _Labelled:
        columns, labels, nested = {}, {}, []
        if self.row_names.dtype.kind in "UO":
            columns["column 1"] = self.row_names
        for name, cells in self.columns.items():
            if isinstance(cells, tuple):
                cells, labels[str(name)] = cells
            if getattr(cells, "ndim", 0) == 2 and cells.shape[1] == 1:  # as scale() returns
                cells = np.asarray(cells)[:, 0]
            if getattr(cells, "ndim", 0) != 1:
                nested.append(str(name))
            elif isinstance(cells, np.ma.MaskedArray):
                columns[str(name)] = _floats(cells) if cells.mask.any() else cells.data
            else:
                columns[str(name)] = cells
        notes = (
            [f"Left out {listing(nested)} of {source!r}, whose cells are lists or shapes."] if nested else []
        )
        return pd.DataFrame(columns), labels, notes


def _floats(values: Any) -> Any:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _instants(seconds: Any, about: Mapping[str, Any]) -> pd.DatetimeIndex:
    zone = str(np.ravel(about.get("tzone", ""))[0]) or "UTC"
    return pd.to_datetime(_floats(seconds), unit="s", utc=True).tz_convert(zone)


def _labelled(values: Any, about: Mapping[str, Any]) -> tuple[Any, dict[Any, str]]:
    """haven keeps a column's labels as the names of a vector of its codes."""
    codes = about.get("labels")
    if codes is None:
        return values, {}
    return values, dict(zip(codes.values.tolist(), map(str, codes.coords[codes.dims[0]].values), strict=True))


def _long_integers(values: Any, about: Mapping[str, Any]) -> Any:
    """bit64 keeps each integer's bits in a double, and the least one stands for NA."""
    return np.ma.masked_equal(
        np.ascontiguousarray(values, dtype=float).view(np.int64), np.iinfo(np.int64).min
    )
