"""Which of the checks' caveats bear on a claim, and how to say so."""

from collections.abc import Collection

from geovary.assess.checks.checklist import caveats
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import joined, sentences, tr


def reasons(
    fit: FittedModel, kinds: Collection[str], name: str | None = None, part: int | None = None
) -> str:
    """The reasons for caveats of these kinds, as one clause; empty if there are none.

    Given a coefficient's name, caveats about other coefficients are left out. The name "" leaves out all of them.
    """
    found = dict.fromkeys(
        caveat.reason
        for caveat in caveats(fit)
        if caveat.of in kinds
        and (name is None or caveat.name in (None, name))
        and (part is None or caveat.part in (None, part))
    )
    return joined(found)


def caution(
    fit: FittedModel, kinds: Collection[str], name: str | None = None, part: int | None = None
) -> str:
    """The warnings that end a caption: one if the estimates are in doubt, and one if their uncertainty is."""
    doubt = reasons(fit, set(kinds) - {"intervals"}, name, part)
    narrow = reasons(fit, set(kinds) & {"intervals"}, name, part)
    return sentences(
        doubt and tr("Caution: what is shown is in doubt, because {reasons}.", reasons=doubt),
        narrow
        and tr(
            "Caution: the uncertainty is understated and patterns may be noise, because {reasons}.",
            reasons=narrow,
        ),
    )
