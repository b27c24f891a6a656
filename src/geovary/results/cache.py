"""Results kept on the fit, since the summary, the plots and the report all ask for them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """For a function of a fit and positional, hashable arguments. Callers must not change what it returns."""

    @wraps(function)
    def recall(fit: Any, *arguments: Any) -> Any:
        key = (function.__module__, function.__name__, *arguments)
        if key not in fit.cache:
            fit.cache[key] = function(fit, *arguments)
        return fit.cache[key]

    return recall  # type: ignore[return-value]
