"""The methods of `Fit` that give text, figures and files.

Plots, reports and files are imported on first use, since Matplotlib and the writers are slow to load.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from geovary import language_option
from geovary.api.prediction_methods import Names
from geovary.assess.checks.checklist import check
from geovary.assess.text.captions import caption
from geovary.assess.text.findings import findings
from geovary.assess.text.methods_paragraph import methods_text
from geovary.files import PathLike
from geovary.results.estimates.ratios import Per
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.model.signatures import OMITTED, passed
from geovary.results.summary import summary
from geovary.sparse.threads import with_serial_blas
from geovary.translation import plain

if TYPE_CHECKING:
    from geovary.plots.accessor import Plots


@with_serial_blas
class OutputMethods(FittedModel):
    def summary(self) -> str:
        """The model, its estimates and its checks. A failed check heads the page.

        Returns:
            A page of text, which shows as itself at a prompt or in a notebook.

        Example:
            >>> print(fit.summary())
        """
        return summary(self, check(self))

    def findings(self, *, language: str | None = None) -> list[str]:
        """The results in plain words.

        Args:
            language: "en", or "zh" for Simplified Chinese. By default, the one that gv.language set.

        Returns:
            The sentences, with failed checks first.

        Example:
            >>> print(" ".join(fit.findings()))
        """
        with language_option.language(language):
            return list(map(plain, findings(self)))

    def methods_text(self, *, language: str | None = None) -> str:
        """A description of the model, its priors and how it was fitted.

        Args:
            language: "en", or "zh" for Simplified Chinese. By default, the one that gv.language set.

        Returns:
            A paragraph for the methods section of a paper.

        Example:
            >>> print(fit.methods_text())
        """
        with language_option.language(language):
            return plain(methods_text(self))

    def caption(
        self,
        kind: str,
        name: str | None = None,
        *,
        average: str | None = None,
        deviation: bool = False,
        scale: str = "response",
        by: Names = OMITTED,
        strata: Names = OMITTED,
        reference: float | None = OMITTED,
        population: str | None = OMITTED,
        per: Per | None = None,
        ratio: bool = False,
        threshold: float | None = None,
        exclude: Names = OMITTED,
        median: bool = False,
        language: str | None = None,
        part: Part = None,
        level: float = 0.95,
    ) -> str:
        """What a map or table shows, and what it does not establish.

        Args:
            kind: such as "coefficient", "sign", "bands", "effect", "prediction", "risk", "index" or "fixed".
            name: the coefficient or term, for a kind that shows one.
            average, deviation, scale, per, ratio, threshold, part, level: as in the call that made the table.
            by, strata, reference, population, exclude: for the kind "risk", as in `risk`.
            median: a prediction or an index is shown by its posterior median.
            language: "en", or "zh" for Simplified Chinese. By default, the one that gv.language set.

        Returns:
            A few sentences of plain text.

        Example:
            >>> fit.caption("coefficient", "x", deviation=True)
        """
        options = passed(locals(), "self", "language")
        with language_option.language(language):
            return plain(caption(self, **options))

    @property
    def plot(self) -> "Plots":
        """Matplotlib figures, as in `fit.plot.map("x")`."""
        from geovary.plots.accessor import Plots

        return Plots(self)

    def report(
        self, path: PathLike, *, comparison: pd.DataFrame | None = None, language: str | None = None
    ) -> Path:
        """Writes the results and their maps as one HTML file that needs no network.

        Args:
            path: the file to write.
            comparison: a table from `compare` or `ladder`. By default, the latest that included this fit.
            language: "en", or "zh" for Simplified Chinese. By default, the one that gv.language set.

        Returns:
            The file's path.

        Example:
            >>> fit.report("cases.html")
        """
        from geovary.report import write_report

        with language_option.language(language):
            return write_report(self, path, comparison)

    def save(self, path: PathLike, *, keep: str | Sequence[str] = ()) -> Path:
        """Writes a versioned file of data only, which `geovary.load` reads.

        Of the table it holds only the columns that the model uses, so that sharing it gives away no others.

        Args:
            path: the file to write.
            keep: further columns to hold, such as a state for `contrast` or a population for `risk`.

        Returns:
            The file's path.

        Example:
            >>> fit.save("cases.geovary", keep=["X", "Y"])
        """
        from geovary.io.model_file.saved import save

        return save(self, path, keep)

    def export(self, folder: PathLike, *, language: str | None = None) -> list[Path]:
        """Writes all that the command `geovary fit` does: tables, workbook, GeoPackage, model and report.

        Args:
            folder: where to write them. It is made if need be.
            language: "en", or "zh" for Simplified Chinese. By default, the one that gv.language set.

        Returns:
            The paths of the files.

        Example:
            >>> fit.export("results")
        """
        from geovary.io.export.exports import export

        with language_option.language(language):
            return export(self, folder)

    def _repr_html_(self) -> str:
        from geovary.report import notebook_html

        return notebook_html(self)
