"""The methods of `Fit` that check it, and that weigh the evidence in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from geovary import language_option
from geovary.api.prediction_methods import Seed
from geovary.assess.checks.checklist import check
from geovary.assess.validation.sensitivity import sensitivity
from geovary.assess.variation.importance import importance
from geovary.assess.variation.placebo_fits import placebo
from geovary.assess.variation.verdicts import varies
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.simulation.part_residuals import part_residuals
from geovary.sparse.threads import with_serial_blas


@with_serial_blas
class AssessmentMethods(FittedModel):
    def check(self, *, language: str | None = None) -> pd.DataFrame:
        """Looks for reasons to doubt the fit: faults in the data, an unsuitable model, or a failed computation.

        Args:
            language: "en", or "zh" for Simplified Chinese. By default, the one that gv.language set.

        Returns:
            A row for each `check`, with its `verdict` ("pass", "note" or "fail"), its `finding` and `advice`.

        Example:
            >>> fit.check().query("verdict == 'fail'")
        """
        with language_option.language(language):
            return check(self)

    def residuals(self, kind: str = "quantile", *, part: Part = None, seed: Seed = 0) -> pd.Series:
        """The residuals of the data.

        Args:
            kind: "quantile" gives randomised quantile residuals, which are standard normal when the model is right.
                "response" is the response less its estimate, and "pearson" is that over the noise's sd. Those two
                are too small, because the fields follow the data.
            part: for a delta family, "presence" gives the residuals of being above zero, and "positive" those of the
                size of the responses that are. By default, those of the whole response.
            seed: for the randomisation.

        Returns:
            A value for each row, under the data's index. A row with no response has NaN, and so has a zero in the
            positive part.

        Example:
            >>> fit.residuals().std()
        """
        return part_residuals(self, kind, part, seed)

    def varies(self, *, level: float = 0.95) -> pd.DataFrame:
        """Whether each coefficient really varies, or could be the same in every place and period.

        Args:
            level: the probability in each interval. The chance that any shared slope is said to vary is at most
                1 - level.

        Returns:
            A row for each `coefficient` and axis (`over`), with the sd of its variation as `estimate`, and a `verdict`.

        Example:
            >>> fit.varies()
        """
        return varies(self, level=level)

    def importance(
        self,
        *,
        groups: Mapping[str, str | Sequence[str]] | None = None,
        draws: int | None = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Each covariate's share of the variance on the link scale, split into space and time.

        Args:
            groups: maps a name to the covariates that are to be counted together under it.
            draws, seed: the number of joint draws, which by default depends on the model's size, and their seed.
            level: the probability in each interval.

        Returns:
            Rows for each covariate's total and its pieces, largest first, with intervals. The totals sum to 1.

        Example:
            >>> fit.importance(groups={"both": ["x", "z"]})
        """
        return importance(self, groups=groups, draws=draws, level=level, seed=seed)

    def placebo(
        self, name: str, n: int = 19, *, part: Part = None, level: float = 0.95, seed: int = 0
    ) -> pd.DataFrame:
        """Shows how much a slope would seem to vary if its covariate had nothing to do with the response.

        A placebo is a made-up covariate that is as smooth over the map and as steady over time as the real one. Each
        takes the real one's place in the varying terms, and the model is fitted again.

        Args:
            name: a covariate whose slope varies.
            n, seed: the number of placebos, and their seed.
            part: one predictor of a family that has several.
            level: the probability in each interval.

        Returns:
            A row for each covariate and axis; `placebo` is 0 for the real one. `p_value` is the share of all these
            covariates that have at least that `evidence`.

        Example:
            >>> fit.placebo("x", n=5)
        """
        return placebo(self, name, n, part=part, level=level, seed=seed)

    def sensitivity(
        self,
        *,
        variants: Mapping[str, Mapping[str, Any]] | None = None,
        level: float = 0.95,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """Fits variants of the model, and lists how far the conclusions move.

        Args:
            variants: maps a name to the arguments of `Model` that differ. By default: other priors, and other
                neighbours or meshes.
            level: the probability in each interval.
            threads: how many cores to use; all by default.

        Returns:
            A row for each `variant` and `conclusion`, with its value `before` and `after`; those `changed` come first.

        Example:
            >>> fit.sensitivity(variants={"no overdispersion": {"family": "poisson"}})
        """
        return sensitivity(self, variants=variants, level=level, threads=threads)
