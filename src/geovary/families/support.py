"""The values that a response can take."""

from enum import Enum


class Support(Enum):
    """link: maps the range of the mean onto all numbers. mass_at_zero: a zero has a probability, not a density."""

    REAL = "identity", False, False
    POSITIVE = "log", False, False
    NON_NEGATIVE = "log", False, True
    COUNTS = "log", True, True
    POSITIVE_COUNTS = "log", True, False
    UNIT_INTERVAL = "logit", False, False

    def __init__(self, link: str, discrete: bool, mass_at_zero: bool) -> None:
        self.link, self.discrete, self.mass_at_zero = link, discrete, mass_at_zero
