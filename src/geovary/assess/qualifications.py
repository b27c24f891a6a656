"""Which of the checks' doubts bear on a claim, and how to say so."""

from collections.abc import Collection

from geovary.assess.checks import doubts
from geovary.results.fit import Fit


def reasons(fit: Fit, kinds: Collection[str], name: str | None = None, part: int | None = None) -> str:
    """The reasons for doubts of these kinds, as one clause; empty if there are none.

    Given a coefficient's name, doubts about other coefficients are left out. The name "" leaves out all of them.
    """
    found = dict.fromkeys(
        doubt.reason
        for doubt in doubts(fit)
        if doubt.of in kinds
        and (name is None or doubt.name in (None, name))
        and (part is None or doubt.part in (None, part))
    )
    return joined(list(found))


def joined(clauses: list[str]) -> str:
    return " and ".join(clauses) if len(clauses) < 3 else f"{', '.join(clauses[:-1])}, and {clauses[-1]}"


def caution(fit: Fit, kinds: Collection[str], name: str | None = None, part: int | None = None) -> str:
    """For the end of a caption: a sentence on the estimates and one on their uncertainty, each if it is in doubt."""
    text = ""
    if because := reasons(fit, set(kinds) - {"intervals"}, name, part):
        text += f" Caution: what is shown is in doubt, because {because}."
    if because := reasons(fit, set(kinds) & {"intervals"}, name, part):
        text += f" Caution: the uncertainty is understated and patterns may be noise, because {because}."
    return text
