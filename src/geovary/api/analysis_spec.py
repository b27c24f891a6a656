"""An analysis as the command line and the app describe it, and the library calls that it stands for."""

import csv
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Any

import geovary
from geovary.errors import GeovaryError
from geovary.families import resolve
from geovary.read.columns import find_column
from geovary.read.formats.graphs import is_graph
from geovary.read.maps import MAP_SUFFIXES
from geovary.read.tables import TABLE_SUFFIXES

_EDGE_TABLES = tuple(set(TABLE_SUFFIXES) - {*MAP_SUFFIXES, ".dbf"})
_MAP_OPTIONS = ("map_id", "layer", "map_encoding", "neighbours", "neighbours_by", "k", "distance")


@dataclass(frozen=True)
class _Code:
    """An argument made from earlier results: how Python spells it, and how to work it out."""

    text: str
    value: Callable[[dict[str, Any]], Any]

    def __repr__(self) -> str:
        return self.text


_TABLE, _SPACE, _SHAPES, _FAMILY = (
    _Code(name, lambda made, name=name: made[name])  # type: ignore[misc]
    for name in ("table", "space", "shapes", "family")
)


@dataclass(frozen=True)
class _Call:
    """result = gv.function(*arguments, **options). What is run and what is shown both come from this."""

    result: str
    function: str
    arguments: tuple[Any, ...]
    options: dict[str, Any] = field(default_factory=dict)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if value not in (None, (), [], {})}

    def run(self, made: dict[str, Any], **more: Any) -> None:
        def value(argument: Any) -> Any:
            return argument.value(made) if isinstance(argument, _Code) else argument

        function: Any = reduce(getattr, self.function.split("."), geovary)
        options = {name: value(option) for name, option in self.given().items()}
        made[self.result] = function(*map(value, self.arguments), **options, **more)

    def __str__(self) -> str:
        parts = [*map(repr, self.arguments), *(f"{name}={value!r}" for name, value in self.given().items())]
        line = f"{self.result} = gv.{self.function}({', '.join(parts)})"
        return (
            line
            if len(line) <= 88
            else "".join([f"{self.result} = gv.{self.function}(\n", *(f"    {p},\n" for p in parts), ")"])
        )


@dataclass(frozen=True)
class AnalysisSpec:
    """Each field but `table` is the option of `geovary fit` that has its name."""

    table: str
    sheet: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    encoding: str | None = None
    codes: tuple[str, ...] = ()
    stack: tuple[str, ...] = ()
    stack_column: tuple[tuple[str, str, str], ...] = ()
    period: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    amount: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    cases: str | None = None
    population: str | None = None
    strata: tuple[str, ...] = ()
    expected_by: tuple[str, ...] = ()
    map: str | None = None
    id: str | None = None
    map_id: str | None = None
    match: tuple[tuple[str, str], ...] = ()
    leave_out: tuple[str, ...] = ()
    layer: str | None = None
    map_encoding: str | None = None
    neighbours: str | None = None
    neighbours_by: str | None = None
    k: int | None = None
    distance: float | None = None
    islands: bool = False
    coords: tuple[str, ...] = ()
    crs: str | None = None
    cutoff: float | None = None
    mesh: tuple[str, ...] = ()
    time: str | None = None
    order: str | None = None
    formula: tuple[str, ...] = ()
    family: str = "gaussian"
    link: str | None = None
    categories: tuple[str, ...] = ()
    trials: str | None = None
    weights: str | None = None
    se: str | None = None
    dispersion: str | None = None
    prior: tuple[str, ...] = ()
    method: str = "bayes"
    no_standardize: bool = False
    no_integrate: bool = False
    drop_missing: bool = False
    draws: int | None = None
    chains: int | None = None
    seed: int | None = None
    threads: int | None = None
    language: str | None = None

    def read(self) -> Any:
        """The table, with its rows numbered from 1 for the sake of messages."""
        table = _run(self._table_calls(), {})["table"]
        return table.set_axis(table.index + 1)

    def space(self, table: Any) -> Any:
        return _run(self._space_calls(), {"table": table}).get("space")

    def fit(self, table: Any, space: Any, progress: Any = None) -> Any:
        *before, last = self._fit_calls()
        made = _run(iter(before), {"table": table, "space": space})
        last.run(made, progress=progress)
        return made["fit"]

    def python(self, out: str = "results") -> str:
        calls = (*self._table_calls(), *self._space_calls(), *self._fit_calls())
        language = f", language={self.language!r}" if self.language else ""
        last = ["print(fit.summary())", f"fit.export({out!r}{language})"]
        return "\n".join(["import geovary as gv", "", *map(str, calls), *last])

    def command(self, out: str = "results", windows: bool = os.name == "nt") -> str:
        """Quoted for a POSIX shell, or for PowerShell."""
        words = [
            "geovary",
            "fit",
            os.path.join(".", self.table) if self.table.startswith("-") else self.table,
        ]
        for option in fields(self)[1:]:
            value, flag = getattr(self, option.name), f"--{option.name.replace('_', '-')}"
            if value == option.default:
                continue
            if option.name == "dayfirst":
                words.append("--day-first" if value else "--month-first")
            elif value is True:
                words.append(flag)
            elif option.name in ("coords", "mesh"):
                words += [flag, *value]
            else:
                words += [
                    word
                    for item in (value if isinstance(value, tuple) else [value])
                    for word in (flag, *map(str, item if isinstance(item, list | tuple) else [item]))
                ]
        return " ".join(map(_powershell_quote if windows else shlex.quote, [*words, "--out", out]))

    def record(self, out: str) -> dict[str, str]:
        return {"command": self.command(out), "python": self.python(out)}

    def reading(self) -> dict[str, Any]:
        """The options of `read_table`."""
        options = {name: getattr(self, name) for name in ("sheet", "decimal", "dayfirst", "encoding")}
        return {**options, "codes": list(self.codes)}

    def stacking(self) -> dict[str, Any]:
        """The options of `to_panel`."""
        columns = {column: (variable, _period(period)) for column, variable, period in self.stack_column}
        return {"stubs": list(self.stack), "periods": period_labels(self.period), "columns": columns or None}

    def _table_calls(self) -> Iterator[_Call]:
        options: dict[str, Any]
        yield _Call("table", "read_table", (self.table,), {"text": self.id and [self.id], **self.reading()})
        if self.stack or self.stack_column:
            if self.id is None:
                raise GeovaryError("Stacking a wide table needs the column that names each row. Give --id.")
            yield _Call("table", "to_panel", (_TABLE, self.id), {"time": self.time, **self.stacking()})
        else:
            self._refuse("a table that is not stacked", "period")
        if self.match or self.leave_out:
            if self.id is None:
                raise GeovaryError("--match and --leave-out need the column of ids. Give --id.")
            options = {"rename": dict(self.match), "drop": list(self.leave_out)}
            yield _Call("table", "match_ids", (_TABLE, self.id), options)
        if self.order and not self.time:
            raise GeovaryError("--order lists the values of the time column. Name that column with --time.")
        order = self.order and {self.time: next(csv.reader([self.order], skipinitialspace=True))}
        types = {
            "categories": self.category,
            "numbers": self.number,
            "amounts": self.amount,
            "dates": self.date,
        }
        if order or any(types.values()):
            options = {**{name: list(columns) for name, columns in types.items()}, "order": order}
            yield _Call("table", "retype", (_TABLE,), options)
        if self.cases or self.population or self.strata or self.expected_by:
            if not (self.cases and self.population and self.expected_by):
                raise GeovaryError("Expected counts need --cases, --population and --expected-by.")
            options = {"cases": self.cases, "population": self.population, "strata": list(self.strata)}
            yield _Call("table", "expected_counts", (_TABLE,), {**options, "by": list(self.expected_by)})

    def _space_calls(self) -> Iterator[_Call]:
        if self.map and self.coords:
            raise GeovaryError("Give --map for areas or --coords for points, not both.")
        if self.map:
            self._refuse("areas", "cutoff", "mesh")
            yield from self._area_calls(self.map)
        elif self.coords:
            self._refuse("points", *_MAP_OPTIONS, "islands")
            options: dict[str, Any] = {"coords": tuple(self.coords), "crs": self.crs}
            if self.mesh:
                self._refuse("a ready mesh", "cutoff")
                yield _Call("space", "Mesh.from_triangles", tuple(self.mesh), options)
            else:
                missing = {"missing": "drop"} if self.drop_missing else {}
                yield _Call("space", "Mesh", (_TABLE,), {**options, "cutoff": self.cutoff, **missing})
        else:
            names = (*_MAP_OPTIONS, "islands", "crs", "cutoff", "mesh")
            self._refuse("a table with neither --map nor --coords", *names)

    def _area_calls(self, source: str) -> Iterator[_Call]:
        if not (id := self.id):
            raise GeovaryError(
                "A map needs the column that names each area, in the table and the map. Give --id."
            )
        if is_graph(source) or source.lower().endswith(_EDGE_TABLES):
            self._refuse("a list of neighbours", *_MAP_OPTIONS, "crs")
            if is_graph(source):
                self._refuse("a graph file, which lists its own islands", "islands")
                yield _Call("space", "Areas.from_graph", (source,), {"id": id})
                return
            every = _Code(
                f"table[{id!r}].dropna().unique()",
                lambda made: made["table"][find_column(made["table"].columns, id)].dropna().unique(),
            )
            yield _Call(
                "space", "Areas.from_edges", (source,), {"id": id, "ids": every if self.islands else None}
            )
            return
        self._refuse("a map, whose islands are found", "islands")
        shapes: Any = source
        if self.layer or self.map_encoding or self.map_id not in (None, id):
            key = None if self.map_id in (None, id) else {self.map_id: id}
            yield _Call(
                "shapes",
                "read_map",
                (source,),
                {"layer": self.layer, "encoding": self.map_encoding, "rename": key},
            )
            shapes = _SHAPES
        options = {
            name: getattr(self, name) for name in ("neighbours", "neighbours_by", "k", "distance", "crs")
        }
        yield _Call("space", "Areas", (shapes,), {"id": id, **options})

    def _fit_calls(self) -> Iterator[_Call]:
        family: Any = self.family
        if self.link or self.categories:
            own = {"link": self.link, "categories": list(self.categories) or None}
            yield _Call("family", f"families.{resolve(family).name}", (), own)
            family = _FAMILY
        formula: Any = self.formula[0] if len(self.formula) == 1 else list(self.formula)
        if self.dispersion is not None:
            formula = {"mean": formula, "dispersion": self.dispersion}
        options = {
            "space": _SPACE if self.map or self.coords else None,
            "time": self.time,
            "family": family,
            "trials": int(self.trials) if self.trials and self.trials.isdecimal() else self.trials,
            "weights": self.weights,
            "se": self.se,
            "priors": _priors(self.prior),
            "method": None if self.method == "bayes" else self.method,
            "standardize": False if self.no_standardize else None,
            "integrate": False if self.no_integrate else None,
            "missing": "drop" if self.drop_missing else None,
            **{name: getattr(self, name) for name in ("draws", "chains", "seed", "threads")},
        }
        yield _Call("fit", "fit", (formula, _TABLE), options)

    def _refuse(self, case: str, *names: str) -> None:
        """An option that would be passed over is a mistake."""
        for name in names:
            if getattr(self, name) != getattr(AnalysisSpec, name):
                raise GeovaryError(f"--{name.replace('_', '-')} does not apply to {case}. Leave it out.")


def _run(calls: Iterator[_Call], made: dict[str, Any]) -> dict[str, Any]:
    for call in calls:
        call.run(made)
    return made


def period_labels(pairs: tuple[str, ...]) -> dict[str, Any] | None:
    """The `periods` of `to_panel`, from entries such as 60=1960."""
    labels: dict[str, Any] = {}
    for pair in pairs:
        ending, _, label = (part.strip() for part in pair.partition("="))
        if not (ending and label):
            raise GeovaryError(f"The period {pair!r} must be an ending and its meaning, as in 60=1960.")
        labels[ending] = _period(label)
    return labels or None


def _priors(pairs: tuple[str, ...]) -> dict[str, str]:
    """The `priors` of a model, from entries such as depth=normal(0, 1). A name may itself hold "="."""
    priors = {}
    for pair in pairs:
        name, _, prior = (part.strip() for part in pair.rpartition("="))
        if not (name and prior) or name in priors:
            raise GeovaryError(
                f"--prior {pair!r} must name a fixed effect, once, and give its prior, as in 'depth=normal(0, 1)'."
            )
        priors[name] = prior
    return priors


def _period(label: str) -> int | str:
    return int(label) if label.isdecimal() else label


def _powershell_quote(word: str) -> str:
    """PowerShell takes curly quotation marks for straight ones, and undoes either by doubling."""
    plain = re.fullmatch(r"(--)?[A-Za-z][\w.-]*|\d+", word, re.ASCII)
    return word if plain else "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"
