"""`JointFit`: the fits of a joint model's outcomes, and what can be asked across them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from geovary import arguments, language_option
from geovary.api.prediction_methods import Names, Seed
from geovary.assess.checks.checklist import check
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.files import PathLike
from geovary.names import suggestion
from geovary.results.estimates.local_coefficients import require_coefficient_ratio
from geovary.results.estimates.parameter_tables import fixed_table, log_likelihood
from geovary.results.estimates.requested_points import points_at
from geovary.results.joint.across_outcomes import outcome_contrast, part_of, reaching_together
from geovary.results.joint.tables import hyper_table, joint_criteria, loading_table, stacked
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.sparse.threads import with_serial_blas

_Item = TypeVar("_Item")
_Fit = TypeVar("_Fit", bound=FittedModel)


class NoSuchOutcome(GeovaryError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class OfOneOutcome(GeovaryError, AttributeError):
    """What only one outcome can answer was asked of them all."""


class Outcomes(Mapping[str, _Item]):
    """One item for each outcome, by name, in the order in which they were given."""

    def __init__(self, items: Mapping[str, _Item]) -> None:
        self._items = dict(items)

    def __getitem__(self, name: str) -> _Item:
        if name not in self._items:
            advice = suggestion(str(name), self._items, "outcomes")
            raise NoSuchOutcome(f"The joint model has no outcome {name!r}. {advice}")
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(type(first := next(iter(self._items.values()))), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        outcome = next(iter(self._items))
        raise OfOneOutcome(
            f"This is a joint model of {listing(self._items)}, and that needs one outcome's {type(first).__name__}. "
            f"Choose one in Python, as in both[{outcome!r}].{name}. For the command line or the app, write its file "
            f"with both[{outcome!r}].save(path)."
        )


@with_serial_blas
class JointFit(Outcomes[_Fit]):
    """A fitted joint model. It maps each outcome's name to an ordinary `Fit`, and all of those share one posterior.

    Example:
        >>> both["cases"].coef("Intercept")
        >>> both.loadings()
    """

    @property
    def _first(self) -> _Fit:
        return next(iter(self._items.values()))

    @property
    def method(self) -> str:
        """How the model was fitted: "bayes", "ml", "reml" or "mcmc"."""
        return self._first.method

    @property
    def loglik(self) -> float:
        """That of all the outcomes together: maximised under "ml" and "reml", and otherwise the log evidence."""
        return log_likelihood(self._first)

    def summary(self) -> str:
        """The loadings, and then each outcome's own summary. A failed check heads the page.

        Returns:
            A page of text, which shows as itself at a prompt or in a notebook.

        Example:
            >>> print(both.summary())
        """
        from geovary.results.joint.summary import joint_summary

        return joint_summary(self, {name: check(fit) for name, fit in self.items()})

    def loadings(self, *, level: float = 0.95) -> pd.DataFrame:
        """The number that multiplies each shared field in each later outcome.

        Args:
            level: the probability of the intervals.

        Returns:
            A row for each: its `outcome` and `term`, the name in `share`, the outcome that has the field `first`,
            and its `estimate`, `sd`, `lower`, `upper` and `note`.

        Example:
            >>> both.loadings()
        """
        return loading_table(self, level)

    def fixed(self, *, level: float = 0.95) -> pd.DataFrame:
        """The fixed effects of every outcome.

        Args:
            level: the probability of the intervals.

        Returns:
            The rows of each `Fit.fixed`, after a column `outcome`.

        Example:
            >>> both.fixed()
        """
        return stacked(self, lambda fit: fixed_table(fit, level=level))

    def hyper(self, *, level: float = 0.95) -> pd.DataFrame:
        """Every hyperparameter, loadings included. Those of a shared field are under the outcome that has it first.

        Args:
            level: the probability of the intervals.

        Returns:
            The rows of each `Fit.hyper`, after a column `outcome`.

        Example:
            >>> both.hyper()
        """
        return hyper_table(self, level)

    def criteria(self) -> pd.Series:
        """The criteria of `Fit.criteria`, for the rows of all the outcomes together. Lower is better.

        Returns:
            A value for each criterion.

        Example:
            >>> both.criteria()["waic"]
        """
        return joint_criteria(self)

    def check(self) -> pd.DataFrame:
        """The checks of every outcome.

        Returns:
            The rows of each `Fit.check`, after a column `outcome`.

        Example:
            >>> both.check().query("verdict != 'pass'")
        """
        return stacked(self, check)

    def contrast(
        self,
        name: str,
        a: str,
        b: str,
        *,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        ratio: bool = False,
        threshold: float | None = None,
        part: Part | Mapping[str, Part] = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A coefficient in outcome `a` less that in outcome `b`, from the joint posterior.

        Args:
            name: the coefficient, such as "Intercept" for the baseline.
            a, b: the names of two outcomes.
            average, at, deviation, ratio, threshold, level: as for `Fit.coef`.
            part: one predictor of a family that has several, or a dict of them by outcome.

        Returns:
            A row for each place and period that both outcomes have, with the columns of `Fit.coef`.

        Example:
            >>> both.contrast("Intercept", "cases", "deaths", deviation=True)
        """
        if self[a] is self[b]:
            raise GeovaryError(f"Name two outcomes. For two places within one, use both[{a!r}].contrast.")
        self._require_outcomes(part)
        for side in a, b:
            require_coefficient_ratio(self[side].design, name, part_of(part, side), ratio)
        return outcome_contrast(self, name, a, b, average, at, deviation, part).table(level, threshold, ratio)

    def draws(
        self,
        n: int = 1000,
        seed: Seed = 0,
        *,
        coef: Names = None,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        new: Any = None,
        scale: str = "response",
        offset: bool = True,
        outcomes: Names = None,
        part: Part | Mapping[str, Part] = None,
    ) -> pd.DataFrame:
        """Draws from the joint posterior of the outcomes: row i is one draw of them all, forecasts included.

        Args:
            n, seed, coef, average, at, deviation, scale, offset: as for `Fit.draws`.
            new: a table of rows to predict for every outcome, or a dict of tables by outcome.
            outcomes: the outcomes to draw. By default those that `new` names, or else all.
            part: one predictor of a family that has several, or a dict of them by outcome.

        Returns:
            The columns of each `Fit.draws`, under an outer level `outcome`.

        Example:
            >>> drawn = both.draws(500, coef="Intercept", deviation=True)
            >>> ((drawn["cases"] > 0) & (drawn["deaths"] > 0)).mean()
        """
        by_outcome = isinstance(new, Mapping) and all(name in self for name in new)
        names = (
            list(new if by_outcome else self)
            if outcomes is None
            else arguments.names("outcomes", outcomes, "a")
        )
        self._require_outcomes(part)
        given = {name: new.get(name) if by_outcome else new for name in names}
        if new is not None and (lacking := [name for name, table in given.items() if table is None]):
            raise GeovaryError(
                f"new= has no table for {listing(lacking)}. Add one, or leave that outcome out."
            )
        tables = {
            name: points_at(self[name].design, at)
            if table is None
            else read_rows(table, self[name].design.space)
            for name, table in given.items()
        }
        # One seed gives the same draws of the whole, whichever outcome reads them.
        common = int(seed.integers(2**63)) if isinstance(seed, np.random.Generator) else seed
        common = int(arguments.generator(None).integers(2**63)) if common is None else common
        options = {"coef": coef, "average": average, "at": at, "deviation": deviation, "scale": scale}
        frames = {}
        for name, fit in reaching_together(self, tables).items():
            public: Any = type(self[name])(fit.model, fit.posterior, fit.settings)
            own = None if new is None else tables[name]
            frames[name] = public.draws(
                n, common, new=own, offset=offset, part=part_of(part, name), **options
            )
        return _side_by_side(frames)

    def _require_outcomes(self, part: Any) -> None:
        for name in part if isinstance(part, Mapping) else ():
            self[name]

    def report(self, path: PathLike, *, language: str | None = None) -> Path:
        """Writes the loadings and every outcome's report as one HTML file that needs no network.

        Args:
            path: the file to write.
            language: as for `Fit.report`.

        Returns:
            The file's path.

        Example:
            >>> both.report("both.html")
        """
        from geovary.report.joint_document import write_joint_report

        with language_option.language(language):
            return write_joint_report(self, path)

    def save(self, path: PathLike, *, keep: str | Sequence[str] = ()) -> Path:
        """Writes the whole joint model as one file, which `geovary.load` reads.

        Args:
            path: the file to write.
            keep: further columns to hold, from each outcome's table that has them.

        Returns:
            The file's path.

        Example:
            >>> gv.load(both.save("both.geovary")).loadings()
        """
        from geovary.io.model_file.saved import save_joint

        return save_joint(self, path, keep)

    def __repr__(self) -> str:
        return f"<Joint fit of {listing(self)} by {self.method}: see .summary()>"


def _side_by_side(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The tables under an outer level of columns. One whose columns have fewer levels gets blank ones."""
    depth = max(frame.columns.nlevels for frame in frames.values())
    deepest = next(frame.columns.names for frame in frames.values() if frame.columns.nlevels == depth)
    for frame in frames.values():
        if (have := frame.columns.nlevels) < depth:
            levels = [frame.columns.get_level_values(j) for j in range(have)]
            frame.columns = pd.MultiIndex.from_arrays([*levels, *[[""] * frame.shape[1]] * (depth - have)])
    return pd.concat(frames, axis=1, names=["outcome", *deepest])
