"""The one model that the engine fits for several outcomes, and where each of them lies in it.

An outcome's latent vector is T(theta) x, where x is that of the whole. A field of its own is simply a part of x, a
shared field is a part times a loading, and a threshold's curve is one entry times the curve's shape.
"""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError
from geovary.fields.base import Field
from geovary.fields.shared import SharedField
from geovary.fields.threshold import ThresholdCurve
from geovary.inference.chosen_priors import ChosenPriors
from geovary.inference.joint.stacked_family import StackedFamily, StackedResponse
from geovary.inference.model import LatentModel
from geovary.inference.multipliers import MultiplierFunction, Multipliers
from geovary.inference.separation.split import Separation
from geovary.inference.ties import Ties
from geovary.parameters.hyper import Hyper
from geovary.parameters.loading import loading_hyper, loading_value
from geovary.translation import tr


@dataclass(frozen=True, eq=False)
class Placement:
    """Where one outcome lies in the whole. Entry i of its latent vector is multipliers[which[i]] * x[sources[i]].

    rows, parts, hypers: the positions of its rows, its predictors and its hyperparameters.
    fields: for each of its fields, the position of the whole's; None for a threshold, which is a fixed effect there.
    loadings: for each of its shared fields, the position in theta of the number that multiplies it here. In a first
        use that is held at 1, and only a test of the field moves it.
    """

    model: LatentModel
    rows: slice
    parts: tuple[int, ...]
    hypers: Array
    sources: Array
    which: Array
    fields: tuple[int | None, ...]
    loadings: dict[int, int]


class Whole:
    """model: what the engine fits. placements: by outcome, in order. A model by itself has the name "".

    inside: for an outcome's name and field, where its entries lie in a shared field that reaches further.
    reference: the theta at which `model` holds its matrices, if not the initial one.
    """

    def __init__(
        self,
        outcomes: Mapping[str, LatentModel],
        inside: Mapping[tuple[str, int], Array] | None = None,
        reference: Array | None = None,
    ) -> None:
        self._inside, models = dict(inside or {}), list(outcomes.values())
        layout = _Layout(outcomes, self._inside)
        family, response, slots = models[0].family, models[0].response, [range(len(models[0].matrices))]
        if len(models) > 1:
            family, response = StackedFamily.of(models), StackedResponse.of([m.response for m in models])
            slots = list(family.slots)  # type: ignore[arg-type]
        expanded, offset, rows = _stacked(models, slots, len(family.parts))
        sources, which = (np.concatenate(list(each.values())) for each in (layout.sources, layout.which))
        hypers = tuple(layout.moving)
        start = [h.scale.internal(h.start if h.fixed is None else h.fixed) for h in hypers]
        own = np.array(start, float) if reference is None else reference[len(reference) - len(hypers) :]
        self.multipliers = Multipliers(
            expanded,
            sources,
            which,
            hypers,
            tuple(layout.functions),
            own,
            layout.thresholds,
            tuple(layout.cornered),
            layout.by_field(),
        )
        ties = Ties.joined([(model.ties, layout.sources[name]) for name, model in outcomes.items()])
        self.model = LatentModel(
            family,
            tuple(layout.hypers[h] for model in models for h in model.family_hypers),
            response,
            self.multipliers.matrices(own, layout.size),
            offset,
            np.concatenate(layout.precisions),
            tuple(layout.fields),
            self.multipliers if hypers else None,
            ties=ties and replace(ties, hypers=tuple(layout.hypers[hyper] for hyper in ties.hypers)),
            chosen=ChosenPriors.joined(layout.chosen) if any(model.chosen for model in models) else None,
        )
        position = {hyper: i for i, hyper in enumerate(self.model.hypers)}
        self.placements = {
            name: Placement(
                model,
                own_rows,
                tuple(parts),
                np.array([position[layout.hypers[h]] for h in model.hypers], np.intp),
                layout.sources[name],
                layout.which[name],
                layout.positions[name],
                {j: position[hyper] for j, hyper in layout.loadings[name].items()},
            )
            for (name, model), own_rows, parts in zip(outcomes.items(), rows, slots, strict=True)
        }

    @classmethod
    def around(cls, model: LatentModel) -> tuple["Whole", str]:
        """The whole of which this model is a part, and its name there."""
        outcomes = model.outcomes or {"": None}
        name = next(name for name, other in outcomes.items() if other is None)
        if model.outcomes is None:
            return cls({name: model}), name
        alone = {key: other or replace(model, outcomes=None) for key, other in outcomes.items()}
        linked = {key: replace(other, outcomes={**alone, key: None}) for key, other in alone.items()}
        return cls({**linked, name: model}), name

    def values(self, theta: Array) -> tuple[Array, Array]:
        """The multipliers at the whole's theta, and their derivatives in the hyperparameters that they depend on."""
        return self.multipliers(theta[self.model.multiplier_indices])

    @cached_property
    def together(self) -> Placement:
        """That of the outcomes' latent vectors, one after another, for quantities that involve several of them."""
        model, multipliers = self.model, self.multipliers
        model = replace(model, matrices=multipliers.expanded, multipliers=None)
        parts, hypers = tuple(range(len(model.matrices))), np.arange(len(self.model.hypers))
        return Placement(model, slice(None), parts, hypers, multipliers.sources, multipliers.which, (), {})

    def selection(self, name: str) -> Sparse:
        """The matrix that takes one outcome's latent vector from those of all `together`."""
        sizes = [placement.model.size for placement in self.placements.values()]
        k = list(self.placements).index(name)
        return sparse.eye_array(sizes[k], sum(sizes), k=sum(sizes[:k]), format="csr")

    def transformation(self, own: Placement, values: Array) -> Sparse:
        """T, for these multipliers."""
        arrays = values[own.which], own.sources, np.arange(own.model.size + 1)
        return sparse.csr_array(arrays, shape=(own.model.size, self.model.size))

    @cached_property
    def estimated(self) -> list[Array]:
        """For each loading or threshold that is estimated, the positions of its multipliers."""
        multipliers, found, start = self.multipliers, [], 1
        for function, own in multipliers.functions:
            count = len(function(multipliers.reference[own])[0])
            if any(multipliers.hypers[j].fixed is None for j in own):
                found.append(start + np.arange(count))
            start += count
        return found

    def require_bounded(self) -> None:
        """Refuses an unbounded direction that would change with a loading or a threshold."""
        if (separation := Separation.of(self.model)) and (estimated := self.estimated):
            moving = self.multipliers.sources[np.isin(self.multipliers.which, np.concatenate(estimated))]
            if separation.touched[moving].any():
                raise GeovaryError(
                    tr(
                        "A threshold effect, or the trend of a shared term, separates the responses completely, so "
                        "it has no finite estimate. Remove that term."
                    )
                )

    def extended(self, name: str, model: LatentModel, kept: Array, theta: Array) -> tuple["Whole", Array]:
        """The whole in which one outcome's fields reach further, and where our x lies in its x."""
        old, inside = self.placements[name], dict(self._inside)
        for j, field in enumerate(old.model.fields):
            if not isinstance(field, SharedField) or model.fields[j].size == field.size:
                continue
            if inside.pop((name, j), None) is not None:  # another outcome has taken the field as far already
                continue
            places = kept[old.model.slices[j]] - model.slices[j].start
            for other, placement in self.placements.items():
                for k, position in enumerate(placement.fields):
                    if position == old.fields[j] and other != name:
                        inside[other, k] = places
        models = {other: placement.model for other, placement in self.placements.items()}
        whole, where = Whole({**models, name: model}, inside, theta), np.empty(self.model.size, np.intp)
        for other, placement in self.placements.items():
            sources = whole.placements[other].sources
            where[placement.sources] = sources[kept] if other == name else sources
        return whole, where


class _Layout:
    """The order of the whole's latent vector: every outcome's fixed effects and thresholds, then the fields.

    hypers: the whole's, for each of the outcomes'. moving: those on which the multipliers depend.
    """

    def __init__(self, outcomes: Mapping[str, LatentModel], inside: Mapping[tuple[str, int], Array]) -> None:
        self.hypers: dict[Hyper, Hyper] = {}
        self.moving: list[Hyper] = []
        self.functions: list[tuple[MultiplierFunction, Array]] = []
        self.precisions: list[Array] = []
        self.chosen: list[ChosenPriors] = []
        self.fields: list[Field] = []
        self.sources = {name: np.empty(model.size, np.intp) for name, model in outcomes.items()}
        self.which = {name: np.zeros(model.size, np.intp) for name, model in outcomes.items()}
        self.loadings: dict[str, dict[int, Hyper]] = {name: {} for name in outcomes}
        self.thresholds: dict[int, Array] = {}
        self.cornered: list[int] = []
        self.size, self._values = 0, 1
        for name, model in outcomes.items():
            self._name_hypers(name, model)
            self._add_fixed(name, model)
        self.positions = self._add_fields(outcomes, inside)

    def by_field(self) -> tuple[tuple[int, ...], ...]:
        """The positions among `moving` of each shared field's loadings."""
        found: dict[int | None, list[int]] = {}
        for name, loadings in self.loadings.items():
            for j, hyper in loadings.items():
                found.setdefault(self.positions[name][j], []).append(self.moving.index(hyper))
        return tuple(map(tuple, found.values()))

    def _name_hypers(self, name: str, model: LatentModel) -> None:
        origins: dict[Hyper, Hyper] = {}
        for field in model.fields:
            if isinstance(field, SharedField):
                origins.update(zip(field.shown, field.source.hypers, strict=True))
        for hyper in model.hypers:
            known = self.hypers.get(origins.get(hyper, hyper))
            self.hypers[hyper] = known or (replace(hyper, term=f"{name}: {hyper.term}") if name else hyper)

    def _take(self, count: int) -> Array:
        self.size += count
        return np.arange(self.size - count, self.size)

    def _multiply(self, function: MultiplierFunction, hypers: Sequence[Hyper], count: int) -> Array:
        """Adds `count` multipliers, and gives their positions."""
        self.functions.append((function, len(self.moving) + np.arange(len(hypers))))
        self.moving += hypers
        self._values += count
        return np.arange(self._values - count, self._values)

    def _add_fixed(self, name: str, model: LatentModel) -> None:
        self.sources[name][: model.n_fixed] = self._take(model.n_fixed)
        self.precisions.append(model.fixed_precision)
        self.chosen.append(model.chosen_priors)
        for field, place in zip(model.fields, model.slices, strict=True):
            if isinstance(field, ThresholdCurve):
                hypers = [self.hypers[hyper] for hyper in field.hypers]
                self.thresholds[len(self.moving)] = field.candidates()
                self.cornered += [len(self.moving)] * field.cornered
                self.sources[name][place] = self._take(1)
                self.which[name][place] = self._multiply(field.multipliers, hypers, field.size)
                self.precisions.append(np.array([field.precision]))
                self.chosen.append(ChosenPriors.none(1))

    def _add_fields(
        self, outcomes: Mapping[str, LatentModel], inside: Mapping[tuple[str, int], Array]
    ) -> dict[str, tuple[int | None, ...]]:
        uses: dict[Hashable, list[tuple[str, int, Any]]] = {}
        for name, model in outcomes.items():
            for j, field in enumerate(model.fields):
                if not isinstance(field, ThresholdCurve):
                    uses.setdefault(field.key if isinstance(field, SharedField) else field, []).append(
                        (name, j, field)
                    )
        positions: dict[str, list[int | None]] = {
            name: [None] * len(m.fields) for name, m in outcomes.items()
        }
        for same in uses.values():
            field = max((field for _, _, field in same), key=lambda field: field.size)
            field = copy(field.source if isinstance(field, SharedField) else field)
            field.hypers = tuple(self.hypers[hyper] for hyper in field.hypers)
            entries = self._take(field.size)
            for name, j, _ in same:
                positions[name][j] = len(self.fields)
                self.sources[name][outcomes[name].slices[j]] = entries[inside.get((name, j), slice(None))]
            self.fields.append(field)
        for name, model in outcomes.items():
            self._add_loadings(name, model)
        return {name: tuple(own) for name, own in positions.items()}

    def _add_loadings(self, name: str, model: LatentModel) -> None:
        # A field that a prediction adds between two periods has the loading of the one that it belongs to.
        made: dict[Hashable, tuple[Hyper, Array]] = {}
        for j, (field, place) in enumerate(zip(model.fields, model.slices, strict=True)):
            if isinstance(field, SharedField):
                use = field.loading or field.key[:2]
                if use not in made:
                    hyper = self.hypers[field.loading] if field.loading else loading_hyper(name, 1.0)
                    made[use] = hyper, self._multiply(partial(loading_value, hyper), [hyper], 1)
                self.loadings[name][j], self.which[name][place] = made[use]


def _stacked(
    models: Sequence[LatentModel], slots: Sequence[Sequence[int]], count: int
) -> tuple[tuple[Sparse, ...], Array, list[slice]]:
    """For each of `count` predictors, the outcomes' matrices along a diagonal; the offsets; and each one's rows."""
    ends = np.cumsum([0, *(model.offset.shape[1] for model in models)]).tolist()
    rows, offset = list(map(slice, ends[:-1], ends[1:])), np.zeros((count, ends[-1]))
    blocks = [[sparse.csr_array(model.matrices[0].shape) for model in models] for _ in range(count)]
    for k, model in enumerate(models):
        for p, slot in enumerate(slots[k]):
            blocks[slot][k], offset[slot, rows[k]] = model.matrices[p], model.offset[p]
    return tuple(map(_diagonal, blocks)), offset, rows


def _diagonal(blocks: Sequence[Sparse]) -> Sparse:
    starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
    shifted = [
        sparse.csr_array((block.data, block.indices + start, block.indptr), (block.shape[0], starts[-1]))
        for block, start in zip(blocks, starts, strict=False)
    ]
    return sparse.vstack(shifted, format="csr")
