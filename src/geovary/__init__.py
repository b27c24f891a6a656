"""Where and when a relationship differs, and how sure we can be."""

from importlib import import_module
from typing import Any

from geovary.errors import GeovaryError

__version__ = "0.1.0"

# Loaded on first use, so that importing the package costs nothing.
_HOMES = {
    "Areas": "domains.areas",
    "Fit": "results.fit",
    "Mesh": "domains.mesh",
    "Model": "results.model",
    "check_data": "io.inspection",
    "compare": "assess.comparison",
    "cross_validate": "assess.validation",
    "demo_data": "read.demo",
    "expected_counts": "results.expected",
    "families": "",
    "fit": "results.model",
    "fit_many": "assess.many",
    "invgamma": "parameters.priors",
    "ladder": "assess.comparison",
    "load": "io.saved",
    "match_ids": "read.reshape",
    "normal": "parameters.priors",
    "pc": "parameters.priors",
    "read_map": "read.maps",
    "read_table": "read.tables",
    "repeat_grid": "results.grid",
    "retype": "read.reshape",
    "to_panel": "read.reshape",
    "uniform": "parameters.priors",
}

__all__ = ["GeovaryError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geovary' has no attribute {name!r}")
    home = _HOMES[name]
    return getattr(import_module(f"geovary.{home}"), name) if home else import_module(f"geovary.{name}")


def __dir__() -> list[str]:
    return sorted(__all__)
