"""The old name, until the layers above have moved over."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geovary.api.fit import Fit as Fit
else:
    from geovary.results.fitted_model import FittedModel as Fit  # noqa: F401

Part = str | int | None
