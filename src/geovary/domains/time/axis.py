"""The periods of a model, and where any value falls among them."""

from collections.abc import Callable
from copy import copy
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import limits
from geovary.arrays import Array, Sparse
from geovary.domains.key_columns import as_series, refuse_missing
from geovary.domains.time.date_notation import Dates
from geovary.domains.time.label_notation import Labels
from geovary.domains.time.lattice import common_step
from geovary.domains.time.notation import Categories, Notation, Numbers
from geovary.domains.time.recognise import recognise
from geovary.errors import GeovaryError, listing
from geovary.translation import tr, tr_plural

_NOTATIONS = {notation.__name__: notation for notation in (Categories, Dates, Labels, Numbers)}


class TimeAxis:
    """Every period from the first value to the last, on the lattice of their common step.

    labels: one per period, in the type and spelling of the user's column.
    observed: whether the column holds that period; the others are gaps.

    `recognise` and `merging` are only for model files that were written under earlier rules.
    """

    _step: float
    _slack: float

    def __init__(
        self,
        values: Any,
        column: str,
        recognise: Callable[[pd.Index], Notation] = recognise,
        merging: bool = False,
    ) -> None:
        self.column = column
        values = as_series(values)
        distinct = self._distinct(values)[1]
        if len(distinct) == 0:
            raise GeovaryError(
                tr("Column {column!r} holds no periods: the table has no rows.", column=column)
            )
        # More distinct values than periods allowed can be refused before they are read.
        self._refuse_past_limit(len(distinct), "")
        levels = _ordered_levels(values)
        self._notation: Notation = Categories(levels) if levels else recognise(distinct).fitted_to(distinct)
        numbers = self._numbers(distinct)
        ordered = np.unique(numbers)
        self._origin = ordered[0].item()
        self._step, self._slack = (1, 0.0) if levels else common_step(ordered, merging)
        positions = np.rint((numbers - self._origin) / self._step).astype(np.int64)
        self._refuse_past_limit(positions.max() + 1, tr(" at its common step of {step}", step=self.step))
        self.observed = np.bincount(positions) > 0
        self.labels = self._label(np.arange(self.size))
        if not levels and distinct.dtype.kind in "Of" and type(distinct[0]) is type(self.labels[0]):
            self._respell(positions, distinct)

    @property
    def size(self) -> int:
        return len(self.observed)

    def __len__(self) -> int:
        return self.size

    @property
    def step(self) -> str:
        return self._notation.describe_step(self._step)

    @property
    def coordinates(self) -> pd.Index:
        """Numbers or dates that place each period on the axis of a figure."""
        return self._notation.coordinates(self._origin + self._step * np.arange(self.size))

    def positions(self, values: Any) -> Array:
        """Negative before the first period, `size` or more after the last, and fractional off the lattice."""
        codes, distinct = self._distinct(as_series(values))
        if len(distinct) == 0:
            return np.empty(0)
        exact = (self._numbers(distinct) - self._origin) / self._step
        whole = np.rint(exact)
        return np.where(np.abs(exact - whole) <= 1e-9 + self._slack / self._step, whole, exact)[codes]

    def locate(self, values: Any) -> Array:
        """The position of each value, which must be one of the periods."""
        positions = self.positions(values)
        self._refuse_outside(values, (positions % 1 != 0) | (positions < 0) | (positions >= self.size))
        return positions.astype(np.intp)

    def project(self, values: Any) -> Sparse:
        """(values, periods): picks each value's period, or interpolates between the two around it."""
        positions = self.positions(values)
        self._refuse_outside(values, (positions < 0) | (positions > self.size - 1))
        rows, share = np.arange(len(positions)), positions % 1
        between = share > 0
        columns = np.append(positions, positions[between] + 1).astype(np.intp)
        entries = np.append(1 - share, share[between]), (np.append(rows, rows[between]), columns)
        return sparse.csr_array(entries, shape=(len(positions), self.size))

    def extended(self, values: Any) -> tuple[Self, int, int]:
        """An axis that also covers these values, and how many periods it adds before and after."""
        axis = self._with_levels(_ordered_levels(as_series(values)))._with_calendar(as_series(values))
        positions = axis.positions(values)
        before = -int(np.floor(positions.min(initial=0)))
        after = int(np.ceil(positions.max(initial=self.size - 1))) - self.size + 1
        if not (before or after):
            return self, 0, 0
        self._refuse_past_limit(
            before + self.size + after, tr(" to reach these values in steps of {step}", step=self.step)
        )
        axis = copy(axis)
        axis._origin -= before * self._step
        axis.observed = np.pad(self.observed, (before, after))
        axis.labels = axis._label(np.arange(axis.size))
        if self._spelled:
            axis._respell(before + np.arange(self.size), self.labels)
        return axis, before, after

    def restricted(self, values: Any) -> Self:
        """The axis, at its own step, from the first of these values to the last."""
        positions, axis = self.locate(values), copy(self)
        first = int(positions.min())
        axis._origin += first * self._step
        axis.observed = np.bincount(positions - first) > 0
        axis.labels = self.labels[first : first + axis.size]
        return axis

    def following(self, count: int) -> pd.Index:
        """The labels of the next `count` periods."""
        if isinstance(self._notation, Categories):
            raise GeovaryError(
                tr(
                    "The periods of {column!r} are ordered categories, so the next ones have no names. "
                    "Use numbers or dates to forecast.",
                    column=self.column,
                )
            )
        self._refuse_past_limit(self.size + count, tr(" for this forecast"))
        return self._label(np.arange(self.size, self.size + count))

    def describe(self) -> str:
        words = {"column": self.column, "span": self._span()}
        text = tr_plural(
            "{n:,} period of {column}, {span}", "{n:,} periods of {column}, {span}", self.size, **words
        )
        gaps = self.size - int(self.observed.sum())
        return tr("{periods}, {gaps:,} of them without data", periods=text, gaps=gaps) if gaps else text

    def __repr__(self) -> str:
        return f"<TimeAxis: {self.describe()}>"

    def state(self) -> dict[str, Any]:
        return {
            "column": self.column,
            "notation": type(self._notation).__name__,
            "options": asdict(self._notation),  # type: ignore[call-overload]
            "origin": self._origin,
            "step": self._step,
            "slack": float(self._slack),
            "observed": self.observed,
            "spelling": self.labels.tolist() if self._spelled else None,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        axis = cls.__new__(cls)
        axis.column, axis.observed = state["column"], np.asarray(state["observed"], dtype=bool)
        axis._notation = _NOTATIONS[state["notation"]](**state["options"])
        axis._origin, axis._step, axis._slack = state["origin"], state["step"], state["slack"]
        axis.labels = axis._label(np.arange(axis.size))
        if state["spelling"]:
            axis._respell(np.arange(axis.size), pd.Index(state["spelling"]))
        return axis

    @property
    def _spelled(self) -> bool:
        """Text and floats can be written in several ways, and the user's way is kept."""
        return not isinstance(self._notation, Categories) and isinstance(
            self.labels[0], str | float | np.floating
        )

    def _respell(self, positions: Array, spellings: pd.Index) -> None:
        if self._spelled:
            labels = self.labels.to_numpy(copy=True)
            order = spellings.argsort()  # of two spellings of one period, row order must not choose
            labels[positions[order]] = spellings[order]
            self.labels = pd.Index(labels, name=self.column, dtype=self.labels.dtype)

    def _label(self, positions: Array) -> pd.Index:
        return self._notation.write(self._origin + self._step * positions).rename(self.column)

    def _with_levels(self, levels: list[Any]) -> Self:
        """New ordered categories may carry on from the fitted ones."""
        if not isinstance(self._notation, Categories):
            return self
        fitted = self.labels.tolist()
        start = levels.index(fitted[0]) if fitted[0] in levels else len(levels)
        if levels[start : start + self.size] != fitted:
            return self
        axis = copy(self)
        axis._notation, axis._origin = Categories(levels), float(start)
        return axis

    def _with_calendar(self, values: pd.Series) -> Self:
        """The fitted weeks may suit several calendars, of which only some have a week 53 that is asked for."""
        if not (others := self._notation.alternatives()):
            return self
        distinct = self._distinct(values)[1]
        for notation in (self._notation, *others):
            if np.isfinite(notation.read(distinct)).all():
                axis = copy(self)
                axis._notation, axis._origin = notation, notation.read(self.labels[:1]).item()
                return axis
        return self

    def _distinct(self, values: pd.Series) -> tuple[Array, pd.Index]:
        codes, distinct = pd.factorize(values)
        refuse_missing(codes < 0, values.index, self.column)
        if isinstance(distinct, pd.CategoricalIndex):
            distinct = distinct.astype(distinct.categories.dtype)
        if not isinstance(distinct, pd.DatetimeIndex | pd.PeriodIndex):
            distinct = pd.Index(np.asarray(distinct)).infer_objects()
        return codes, distinct.rename(self.column)

    def _numbers(self, distinct: pd.Index) -> Array:
        numbers = self._notation.read(distinct)
        unread = np.isnan(numbers)
        if unread.any():
            like = (
                tr(" like {examples}", examples=listing(self.labels[:3].tolist()))
                if hasattr(self, "labels")
                else ""
            )
            advice = (
                tr("To forecast, pass ordered categories that list the fitted periods and then the new ones.")
                if isinstance(self._notation, Categories)
                else tr("Write them in the same way as the others, or as dates.")
            )
            raise GeovaryError(
                tr(
                    "Column {column!r} holds {distinct}, which cannot be read as periods{like}. {advice}",
                    column=self.column,
                    distinct=listing(distinct[unread].tolist()),
                    like=like,
                    advice=advice,
                )
            )
        return numbers

    def _span(self) -> str:
        first, last = self.labels[[0, -1]].astype(str)
        if self.size == 1:
            return first
        if isinstance(self._notation, Categories):
            return tr("{first} to {last}", first=first, last=last)
        return tr("{first} to {last} in steps of {step}", first=first, last=last, step=self.step)

    def _refuse_outside(self, values: Any, outside: Array) -> None:
        if outside.any():
            strays = as_series(values)[outside].drop_duplicates().tolist()
            raise GeovaryError(
                tr(
                    "Column {column!r} holds {strays}, but the model's periods are {span}. Use one of those.",
                    column=self.column,
                    strays=listing(strays),
                    span=self._span(),
                )
            )

    def _refuse_past_limit(self, periods: int, reason: str) -> None:
        if periods > limits.MAX_PERIODS:
            raise GeovaryError(
                tr(
                    "Column {column!r} needs {periods:,} periods{reason}; the limit is {max_periods:,}. "
                    "Round it to the periods you mean, such as days, months or years (timestamps in "
                    "seconds: pandas.to_datetime(..., unit='s').dt.to_period('M')), or use a smooth of "
                    "it, s(...).",
                    column=self.column,
                    periods=periods,
                    reason=reason,
                    max_periods=limits.MAX_PERIODS,
                )
            )


def _ordered_levels(values: pd.Series) -> list[Any]:
    if not (isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered):
        return []
    levels = values.dtype.categories
    return levels.tolist() if levels.dtype.kind in "iufb" else levels.astype(str).tolist()
