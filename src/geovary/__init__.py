"""Where and when a relationship differs, and how sure we can be.

Example:
    >>> import geovary as gv
    >>> panel, counties = gv.demo_data()
    >>> formula = "homicides ~ offset(log(person_years)) + vary(deprivation)"
    >>> fit = gv.fit(formula, panel, space=gv.Areas(counties, id="FIPS"), time="year", family="nbinom2")
    >>> fit.coef("deprivation", average="time")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from geovary.errors import GeovaryError as GeovaryError
from geovary.imports import collector_paused as _collector_paused
from geovary.version import __version__ as __version__

# Editors and type checkers read the imports. Python loads each name on first use, so that `import geovary` is instant.
if TYPE_CHECKING:
    from geovary import families as families
    from geovary.api.fit import Fit as Fit
    from geovary.api.fit import Model as Model
    from geovary.api.fit import fit as fit
    from geovary.api.fit import load as load
    from geovary.api.joint import JointModel as JointModel
    from geovary.api.joint import joint as joint
    from geovary.api.joint_fit import JointFit as JointFit
    from geovary.api.many import fit_many as fit_many
    from geovary.assess.validation.comparison import compare as compare
    from geovary.assess.validation.comparison import ladder as ladder
    from geovary.assess.validation.cross_validation import cross_validate as cross_validate
    from geovary.domains.areas.areas import Areas as Areas
    from geovary.domains.mesh.mesh import Mesh as Mesh
    from geovary.io.inspection import check_data as check_data
    from geovary.language_option import language as language
    from geovary.parameters.priors import invgamma as invgamma
    from geovary.parameters.priors import normal as normal
    from geovary.parameters.priors import pc as pc
    from geovary.parameters.priors import uniform as uniform
    from geovary.read.demo import demo_data as demo_data
    from geovary.read.maps import read_map as read_map
    from geovary.read.reshape import match_ids as match_ids
    from geovary.read.reshape import retype as retype
    from geovary.read.reshape import to_panel as to_panel
    from geovary.read.tables import read_table as read_table
    from geovary.results.joint.sample_counts import count_samples as count_samples
    from geovary.results.risk.expected import expected_counts as expected_counts
    from geovary.results.totals.repeated_grid import repeat_grid as repeat_grid
else:
    _NAMES = {
        "geovary.api.fit": ("Fit", "Model", "fit", "load"),
        "geovary.api.joint": ("JointModel", "joint"),
        "geovary.api.joint_fit": ("JointFit",),
        "geovary.api.many": ("fit_many",),
        "geovary.assess.validation.comparison": ("compare", "ladder"),
        "geovary.assess.validation.cross_validation": ("cross_validate",),
        "geovary.domains.areas.areas": ("Areas",),
        "geovary.domains.mesh.mesh": ("Mesh",),
        "geovary.io.inspection": ("check_data",),
        "geovary.language_option": ("language",),
        "geovary.parameters.priors": ("invgamma", "normal", "pc", "uniform"),
        "geovary.read.demo": ("demo_data",),
        "geovary.read.maps": ("read_map",),
        "geovary.read.reshape": ("match_ids", "retype", "to_panel"),
        "geovary.read.tables": ("read_table",),
        "geovary.results.joint.sample_counts": ("count_samples",),
        "geovary.results.risk.expected": ("expected_counts",),
        "geovary.results.totals.repeated_grid": ("repeat_grid",),
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = ["GeovaryError", "families", *_HOMES]

    def _imported(module):
        with _collector_paused():
            return import_module(module)

    def __getattr__(name):
        if name == "families":
            return _imported("geovary.families")
        if name not in _HOMES:
            raise AttributeError(f"module 'geovary' has no attribute {name!r}")
        return getattr(_imported(_HOMES[name]), name)

    def __dir__():
        return sorted(__all__)
