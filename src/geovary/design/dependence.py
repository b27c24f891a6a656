"""Moved to `geovary.inference.dependence`."""

from geovary.inference.dependence import compact, dependent_columns, gram_of

__all__ = ["compact", "dependent_columns", "gram_of"]
