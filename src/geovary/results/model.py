"""The old name, until the layers above have moved over."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geovary.api.fit import Model as Model
else:
    from geovary.results.built_model import BuiltModel as Model  # noqa: F401
