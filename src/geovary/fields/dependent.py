"""Fields whose entries are not free: each is another unknown, times a function of some hyperparameters."""

from geovary.fields.structure import Structure


class DependentField(Structure):
    """Results read it like any field. The engine fits the unknowns behind it instead: see `inference.joint`."""
