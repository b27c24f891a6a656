"""What the user has chosen, and the controls that show it.

Only what the user did is stored, one value under each key. A guess is worked out again whenever it is needed, and
a choice that the present files do not offer waits unused. So a wrong file costs no choice, no guess outlives its
file, and the order in which different choices arrive cannot matter. A choice that belongs to another, as an
exposure does to its response, has that other in its key.
"""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from geovary.errors import GeovaryError
from geovary.translation import tr

Key: TypeAlias = str | tuple[str, ...]
TICKED = "yes"
_CHOOSE = tr("Choose...")


@dataclass(frozen=True)
class Control:
    """key: what its choice is stored under. options: the label of each value, for a control that has a list."""

    key: str
    value: str
    options: Mapping[str, str] = field(default_factory=dict)

    @property
    def ticked(self) -> bool:
        return self.value == TICKED

    def number(self, label: str) -> float | None:
        """The control's positive number, or None if it is blank. `label` names it in the error for anything else."""
        if not self.value:
            return None
        try:
            number = float(self.value)
        except ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            raise GeovaryError(
                tr(
                    "“{label}” must be a positive number, such as 2.5, not {value!r}.",
                    label=label,
                    value=self.value,
                )
            )
        return number

    def count(self, label: str) -> int:
        """The control's whole number, which must be 1 or more."""
        if not (self.value.isdecimal() and int(self.value[:10]) > 0):
            raise GeovaryError(
                tr(
                    "“{label}” must be a whole number, 1 or more, not {value!r}.",
                    label=label,
                    value=self.value,
                )
            )
        return int(self.value[:10])

    def numbers(self, label: str) -> list[float]:
        """The control's numbers, of either sign, which commas or spaces keep apart."""
        try:
            numbers = [float(word) for word in re.findall(r"[^\s,，、]+", self.value)]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise GeovaryError(
                tr(
                    "“{label}” takes plain numbers, such as 2.5, not {value!r}.",
                    label=label,
                    value=self.value,
                )
            )
        return numbers

    @property
    def items(self) -> list[str]:
        """The control's list of names. Commas keep them apart, or those of a Chinese keyboard if it has no other."""
        text = self.value if "," in self.value else re.sub("[，、]", ",", self.value)
        return next(csv.reader([text], skipinitialspace=True), [])


class Choices:
    """Makes controls from the stored values. Each takes a guess for when the user has chosen nothing."""

    def __init__(self, stored: Mapping[str, str]) -> None:
        self._stored = stored

    def text(self, key: Key, guess: str = "") -> Control:
        return Control(spelled(key), self._stored.get(spelled(key), guess).strip())

    def tick(self, key: Key, guess: bool = False) -> Control:
        return self.text(key, TICKED if guess else "")

    def select(self, key: Key, options: Mapping[str, str], guess: str | None = None) -> Control:
        """The user's choice if it is on offer, or else the guess if that is, or else the first option."""
        wanted = (self._stored.get(spelled(key)), guess, *options)
        offered = (value for value in wanted if value is not None and value in options)
        return Control(spelled(key), next(offered, ""), options)


def listed(names: Iterable[Any], blank: str | None = _CHOOSE) -> dict[str, str]:
    """Options that are their own labels, after one for no choice."""
    return ({} if blank is None else {"": blank}) | {str(name): str(name) for name in names}


def spelled(key: Key) -> str:
    """A control's key as text. No column's name can make two keys equal."""
    return json.dumps([key] if isinstance(key, str) else key)
