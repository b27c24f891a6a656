"""The time axis: periods on the lattice of their common step."""

from geovary.domains.time.axis import TimeAxis

__all__ = ["TimeAxis"]
