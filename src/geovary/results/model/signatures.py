"""What lets a public call spell out its options, so that editors and type checkers know them."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from geovary import arguments
from geovary.errors import GeovaryError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# The default of an option for which None is a value like any other.
OMITTED: Any = ...

# Options that belong to another call, and those that users of other tools pass and we take elsewhere.
_ADVICE = {
    **dict.fromkeys(
        (
            "formula",
            "data",
            "space",
            "time",
            "family",
            "standardize",
            "trials",
            "weights",
            "se",
            "priors",
            "missing",
        ),
        "It belongs to Model(...).",
    ),
    **dict.fromkeys(
        ("method", "integrate", "draws", "chains", "start", "seed", "threads", "progress"),
        "It belongs to Model(...).fit(...).",
    ),
    "offset": "Write it in the formula, as offset(log(pop)).",
    "E": "Write it in the formula, as expected(E).",
    "mesh": "Pass the mesh as space=.",
    "reml": 'Use method="reml".',
    "prior": "A prior goes inside its term, as space(1, prior=pc(1, 0.01)). For a fixed effect, use priors=.",
    "spatial_varying": "Write it in the formula, as space(1 + x).",
    "spatiotemporal": 'Write it in the formula, as spacetime(1, time_model="ar1").',
    "link": 'The link is an option of the family, as gv.families.binomial(link="probit").',
}


def advising(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes a call that builds or fits a model refuse an unknown option with advice, and not with a TypeError."""
    known = [name for name in signature(function).parameters if name != "self"]

    @wraps(function)
    def checked(*positional: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        if name := min(options.keys() - known, default=None):
            advice = _ADVICE.get(name) or arguments.suggestion(name, known)
            raise GeovaryError(f"There is no option {name}= here. {advice}")
        return function(*positional, **options)

    return checked


def passed(variables: Mapping[str, Any], *but: str) -> dict[str, Any]:
    """The arguments that the caller gave, from `locals()` at the top of a function, except those named in `but`."""
    return {name: value for name, value in variables.items() if value is not OMITTED and name not in but}
