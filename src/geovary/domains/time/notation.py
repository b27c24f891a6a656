"""How the user writes periods: each notation maps their values to a number line and back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.areas.ids import loose_key


class Notation(ABC):
    """Subclasses are dataclasses of JSON values, so that a saved model can hold them."""

    @abstractmethod
    def read(self, values: pd.Index) -> Array:
        """The number of each value, or NaN for one that is not in this notation."""

    @abstractmethod
    def write(self, numbers: Array) -> pd.Index:
        """The labels of these numbers, in the user's type."""

    def fitted_to(self, values: pd.Index) -> Self:
        """This notation, with whatever it must learn from the values of the fitted table."""
        return self

    def alternatives(self) -> list[Self]:
        """Notations that place the fitted values as this one does, but know other periods beyond them."""
        return []

    def describe_step(self, step: float) -> str:
        return f"{step:.10g}"

    def coordinates(self, numbers: Array) -> pd.Index:
        """Numbers or dates, for the axis of a figure."""
        return pd.Index(numbers)


@dataclass(frozen=True)
class Numbers(Notation):
    dtype: str  # a NumPy name, or "text"

    def read(self, values: pd.Index) -> Array:
        if values.dtype.kind in "iu":
            return values.to_numpy(dtype=np.int64)
        if values.dtype.kind in "mMb":
            return np.full(len(values), np.nan)
        # Through text, a float32's 0.1 stays 0.1.
        text = [str(value).strip() for value in values.to_numpy()]
        numbers = values.to_numpy() if values.dtype == float else pd.to_numeric(text, errors="coerce")
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def write(self, numbers: Array) -> pd.Index:
        if numbers.dtype.kind == "f":
            numbers = np.array([float(f"{number:.14g}") for number in numbers])
        if self.dtype == "text":
            return pd.Index([f"{number:.15g}" for number in numbers])
        typed = numbers.astype(self.dtype)
        # A forecast can outgrow a small integer type.
        return pd.Index(typed if np.allclose(typed, numbers) else numbers)


@dataclass(frozen=True)
class Categories(Notation):
    """Ordered categories, which are consecutive."""

    levels: list[str | float]

    def read(self, values: pd.Index) -> Array:
        position = {loose_key(level): float(number) for number, level in enumerate(self.levels)}
        position |= {str(level): float(number) for number, level in enumerate(self.levels)}
        return np.array(
            [position.get(str(value), position.get(loose_key(value), np.nan)) for value in values]
        )

    def write(self, numbers: Array) -> pd.Index:
        return pd.CategoricalIndex(pd.Categorical.from_codes(numbers.astype(int), self.levels, ordered=True))

    def describe_step(self, step: float) -> str:
        return "category"


def counted(count: float, unit: str) -> str:
    return f"{count:.10g} {unit}{'' if count == 1 else 's'}"
