"""The one cache of a fit. The summary, the checks, the plots and the report ask for many of the same results."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import pandas as pd

from geovary.translation import speaking

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def cached(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Computes `function(fit, ...)` once for each fit and set of hashable arguments.

    Each caller gets a copy of a table. Any other result is shared, and must not be changed.
    It is computed in English, so that it does not depend on who asked first: pass its messages to `translated`.
    """
    bind = signature(function).bind

    @wraps(function)
    def recall(*positional: _Arguments.args, **options: _Arguments.kwargs) -> Any:
        call = bind(*positional, **options)
        call.apply_defaults()
        fit, *rest = call.arguments.values()
        key = (function, *rest)
        try:
            known = key in fit.cache
        except TypeError:
            return function(*positional, **options)
        if not known:
            with speaking("en"):
                fit.cache[key] = function(*positional, **options)
        result = fit.cache[key]
        return result.copy() if isinstance(result, pd.DataFrame | pd.Series) else result

    return recall
