"""Which fields of which predictors are one, and the refusal of those that cannot be."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from geovary.design.assembly.components import TermComponent
from geovary.design.freezing.state import DesignState
from geovary.errors import GeovaryError, listing
from geovary.terms import Levels, SplineBasis, TimeModel
from geovary.terms.field_models.field_model import SpaceModel
from geovary.translation import tr

# Options that say how a predictor uses a field, and not what the field is.
OF_THE_USE = ("share", "loading", "mean", "baseline", "main", "by", "per")


class Use(NamedTuple):
    """Field number `field` of an outcome, and its components."""

    outcome: str
    field: int
    bundle: list[TermComponent]

    @property
    def first(self) -> TermComponent:
        return self.bundle[0]

    @property
    def label(self) -> str:
        """Its term, after its outcome's name if it has one."""
        return ": ".join(filter(None, (self.outcome, self.first.label)))

    @property
    def names(self) -> Hashable:
        return tuple(component.source.label([component.column]) for component in self.bundle)

    @property
    def form(self) -> Hashable:
        """What two fields must have in common to be one: their kind, and what they run over."""
        kinds = Levels, TimeModel, SpaceModel, SplineBasis
        axes = tuple(next((kind for kind in kinds if isinstance(a, kind)), type(a)) for a in self.first.axes)
        return type(self.first.source), axes, len(self.first.splines), len(self.bundle)


def shared_uses(states: Mapping[str, DesignState]) -> dict[tuple[str, int], list[Use]]:
    """The uses of each field that has a share= name, first use first, by that name and the field's number within it.

    Fields of the same columns are matched. Then so is a field that is the only one of its form left on both sides.
    """
    found: dict[str, list[list[Use]]] = {}
    for (share, _, _), uses in _by_predictor(states).items():
        open_fields, left = list(found.setdefault(share, [])), list(uses)
        for alike in (lambda use: (use.form, use.names), lambda use: use.form):
            for use in list(left):
                rivals = [other for other in left if alike(other) == alike(use)]
                candidates = [field for field in open_fields if alike(field[0]) == alike(use)]
                if len(rivals) == len(candidates) == 1 or (candidates and alike(use) != use.form):
                    candidates[0].append(use)
                    open_fields = [field for field in open_fields if field is not candidates[0]]
                    left.remove(use)
        found[share] += [[use] for use in left]
    return {(share, k): uses for share, fields in found.items() for k, uses in enumerate(fields)}


def _by_predictor(states: Mapping[str, DesignState]) -> dict[tuple[str, str, int], list[Use]]:
    found: dict[tuple[str, str, int], list[Use]] = {}
    for outcome, state in states.items():
        for field, bundle in enumerate(state.bundles):
            if (share := bundle[0].source.share) is not None:
                found.setdefault((share, outcome, bundle[0].part), []).append(Use(outcome, field, bundle))
    return found


def require_agreement(shared: Mapping[tuple[str, int], Sequence[Use]]) -> None:
    """Refuses what the user cannot have meant. A variant of a model, which may lack some terms, is not held to it."""
    for (share, _), uses in shared.items():
        first, *later = uses
        if not later:
            raise _unmatched(share, first, shared)
        own_loading = first.first.source.loading not in (None, 1)
        if own_loading and not any(use.outcome == first.outcome for use in later):
            raise GeovaryError(
                tr(
                    "{term} is the first use of {share!r}, which takes the field as it is. Move loading= to a later "
                    "outcome, or put another outcome first.",
                    term=first.label,
                    share=share,
                )
            )
        for use in later:
            _require_same_options(share, first, use)
        for node in (node for use in uses for spline in use.first.splines for node in spline.node.walk()):
            if node.kind == "call" and node.value in ("scale", "center"):
                raise node.error(
                    tr(
                        "{call} would measure each outcome's covariate from its own mean, so one curve could not "
                        "serve them all. Give the spline the covariate itself.",
                        call=str(node),
                    )
                )


def _unmatched(share: str, use: Use, shared: Mapping[tuple[str, int], Sequence[Use]]) -> GeovaryError:
    others = [
        other.label
        for (name, _), uses in shared.items()
        for other in uses
        if name == share and (other.outcome, other.first.part) != (use.outcome, use.first.part)
    ]
    if not others:
        return GeovaryError(
            tr(
                "Only {term} has share={share!r}, so it shares nothing. Give that name to a term of another outcome, "
                "or remove it. The names in use are {names}.",
                term=use.label,
                share=share,
                names=listing(dict.fromkeys(name for name, _ in shared)),
            )
        )
    return GeovaryError(
        tr(
            "{term} has share={share!r}, but matches none of {others}. Terms with one name must be of one kind and "
            "have the same fields. Write each shared field as a term with a name of its own.",
            term=use.label,
            share=share,
            others=listing(others),
        )
    )


def _require_same_options(share: str, first: Use, use: Use) -> None:
    component = first.first
    settled = component.source.stated()
    for axis, option in ((component.space, "space_model"), (component.time, "time_model")):
        if axis is not None:
            settled |= {**axis.stated(), option: axis.name, "model": settled.get("model", axis.name)}
    # A term such as vary() brings options that depend on the data. Only those that the user wrote must agree.
    term = use.first.source
    written = {name for name, _ in term.written.keywords} if term.written else set()
    if "model" in written and term.written and term.written.value == term.call:
        written |= {"space_model", "time_model"}
    for name, value in term.options.items():
        if name in written and name not in OF_THE_USE and settled.get(name) != value:
            raise GeovaryError(
                tr(
                    "{term} has a {option}= that {first} does not have, but share={share!r} makes them one field. "
                    "Give the field's options in its first use.",
                    term=use.label,
                    option=name,
                    first=first.label,
                    share=share,
                )
            )
