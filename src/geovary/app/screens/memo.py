"""Keeping what is slow to work out from one request to the next."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from geovary.errors import GeovaryError
from geovary.translation import speaking

T = TypeVar("T")


class Memo:
    """The last few results, each under a key that says all that it depends on. A refusal is kept as a result is."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: OrderedDict[Hashable, Any] = OrderedDict()

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            try:
                with speaking("en"):  # the next request may be in another language
                    self._kept[key] = make()
            except GeovaryError as error:
                self._kept[key] = GeovaryError(str(error))
        self._kept.move_to_end(key)
        if len(self._kept) > self._size:
            self._kept.popitem(last=False)
        if isinstance(kept := self._kept[key], GeovaryError):
            raise GeovaryError(str(kept))
        return kept
