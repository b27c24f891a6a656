"""What the user has chosen, and the controls that show it.

Only what the user did is stored, one value under each key. A guess is worked out again whenever it is needed, and
a choice that the present files do not offer waits unused. So a wrong file costs no choice, no guess outlives its
file, and the order in which different choices arrive cannot matter. A choice that belongs to another, as an
exposure does to its response, has that other in its key.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from geovary.errors import GeovaryError

Key: TypeAlias = str | tuple[str, ...]
TICKED = "yes"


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
            raise GeovaryError(f"“{label}” must be a positive number, such as 2.5, not {self.value!r}.")
        return number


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


def listed(names: Iterable[Any], blank: str | None = "Choose...") -> dict[str, str]:
    """Options that are their own labels, after one for no choice."""
    return ({} if blank is None else {"": blank}) | {str(name): str(name) for name in names}


def spelled(key: Key) -> str:
    """A control's key as text. No column's name can make two keys equal."""
    return json.dumps([key] if isinstance(key, str) else key)
