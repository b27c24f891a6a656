"""Families whose mean is no expected response, and the results that they therefore lack."""

from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.translation import sentences, tr


def has_numeric_mean(family: Family) -> bool:
    """False where the model gives the probabilities of categories, or a hazard."""
    return not (family.categorical or family.survival)


def require_numeric_mean(family: Family, advice: str) -> None:
    if not has_numeric_mean(family):
        reason = tr(
            "This needs an expected response, and the {family} family gives the probabilities of categories or "
            "of survival instead.",
            family=family.name,
        )
        raise GeovaryError(sentences(reason, advice))
