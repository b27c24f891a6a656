"""space(), time() and spacetime(): coefficients that vary over places, periods or both."""

from abc import abstractmethod
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

from geovary.fields.composite.combine import kronecker
from geovary.fields.structure import Structure
from geovary.fields.temporal.bridge import bridge
from geovary.formula.encoding.column_coding import Coder, Column
from geovary.formula.encoding.frame import Schema
from geovary.terms.axes import Axis, axis_of
from geovary.terms.builder import Builder
from geovary.terms.field_models.field_model import (
    SPACE_MODELS,
    TIME_MODELS,
    FieldModel,
    SpaceModel,
    TimeModel,
)
from geovary.terms.kinds.group import GroupTerm
from geovary.terms.options import Option, flag, one_of
from geovary.terms.term import Term

_Kind = TypeVar("_Kind", bound=Term)

# In space(), and beside a CAR, SAR or Leroux model, these are other names for the options of the dependence.
_RHO = {"rho": "dependence", "rho_prior": "dependence_prior"}
# The options of spacetime() that also go to the space() and time() terms that it brings.
_PASSED_ON = ("prior", "mean", "scale", "piece_levels", "period", "baseline", "per", "share", "loading")


class FieldTerm(Term):
    """A term whose fields have a model over space, over time or both. It takes the options of those models."""

    common_options: ClassVar[tuple[str, ...]] = (*GroupTerm.common_options, "per")

    @abstractmethod
    def models(self, schema: Schema, baseline: bool) -> list[FieldModel]:
        """The models of the intercept's field, or of another column's. That over time comes first."""

    @classmethod
    def model_classes(cls) -> list[type[FieldModel]]:
        return [*SPACE_MODELS.values()] * cls.over_space + [*TIME_MODELS.values()] * cls.over_time

    @classmethod
    def accepted(cls) -> dict[str, Option]:
        options = cls.declared()
        for model in cls.model_classes():
            options |= {name: option for name, option in model.declared().items() if name not in options}
        return options

    def axes(self, columns: Sequence[Column], coder: Coder) -> list[tuple[Axis, ...]]:
        levels = self.per_axes(coder)
        return [(*levels, *self.models(coder.frame.schema, not column.product)) for column in columns]

    def structure(self, builder: Builder) -> Structure:
        models = (axis_of(builder.axes, kind) for kind in (SpaceModel, TimeModel))
        space, time = (model and model.structure(builder) for model in models)
        if time and builder.between is not None:
            time = bridge(time, builder.between)
        return self.per_copies(kronecker(time, space) if time and space else time or space, builder)

    def sums_to_zero(self, schema: Schema, baseline: bool) -> bool:
        return any(model.centred for model in self.models(schema, baseline))

    def resolved(self, schema: Schema, notes: list[str]) -> Sequence[Term]:
        term = self.normalised()
        pieces = term.pieces(schema, notes)
        for piece in pieces:
            piece._check_schema(schema)
        # An option that no field uses is a mistake, not something to pass over.
        models = [m for piece in pieces for p in piece.multiplied for m in piece.models(schema, not p)]
        used = {*term.declared(), *SpaceModel.declared(), *(n for model in models for n in model.declared())}
        for name in (name for name in term.options if name not in used):
            owners = " or ".join(model.name for model in term.model_classes() if name in model.declared())
            raise term.error(f"{name}= applies to the model {owners}, which this term does not use.")
        super().resolved(schema, notes)
        return pieces

    def normalised(self) -> Self:
        """The term with each option under its one proper name."""
        return self

    def pieces(self, schema: Schema, notes: list[str]) -> Sequence["FieldTerm"]:
        """The terms, each with models, into which it falls."""
        return [self]

    def as_kind(self, kind: type[_Kind], options: dict[str, Any]) -> _Kind:
        """Another kind of term for the same columns."""
        return kind(self.intercept, self.products, options, written=self.written)

    def written_out(self, schema: Schema, axes: Sequence[Axis]) -> Sequence[Term]:
        models, options = self.models(schema, self.has_baseline), self.stated()
        for model in models:
            axis = "time" if isinstance(model, TimeModel) else "space"
            options |= {**model.stated(), f"{axis}_model" if len(models) > 1 else "model": model.name}
        return [replace(self, options=options)]

    def _check_schema(self, schema: Schema) -> None:
        if self.over_space and schema.space is None:
            raise self.error(
                f"{self.call}() needs a map or a mesh. Give space=gv.Areas(...) or space=gv.Mesh(...)."
            )
        if self.over_time and schema.axis is None:
            raise self.error(f"{self.call}() needs a time column. Name it, as in time='Year'.")
        models = self.models(schema, self.has_baseline)
        allowed = [name for name, model in SPACE_MODELS.items() if model.discrete == schema.on_areas]
        if self.over_space and models[-1].name not in allowed:
            where = "areas" if schema.on_areas else "a mesh"
            raise self.error(
                f"The model {models[-1].name!r} is not one for {where}. Use {', '.join(allowed)}."
            )
        if self.over_time and schema.periods == 1:
            raise self.error(
                f"The data have one period of {schema.axis.column}, so nothing can vary over time. Remove this term."
            )
        if self.over_space and schema.on_areas and schema.places == 1:
            raise self.error("The map has one area, so nothing can vary over space. Remove this term.")
        for model in models:
            if objection := model.objection():
                raise self.error(objection)


def _with_dependence(options: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in options.items() if k not in _RHO} | {
        proper: options[name] for name, proper in _RHO.items() if name in options
    }


class SpaceTerm(FieldTerm):
    kind = call = "space"
    over_space = True
    model = Option(one_of(SPACE_MODELS), None)

    @classmethod
    def accepted(cls) -> dict[str, Option]:
        return super().accepted() | {name: TimeTerm.accepted()[name] for name in _RHO}

    def normalised(self) -> Self:
        return replace(self, options=_with_dependence(self.options))

    def models(self, schema: Schema, baseline: bool) -> list[FieldModel]:
        # An independent effect per area would be the noise over again.
        repeats_noise = schema.noise_per_area and not {"mixing", "mixing_prior"} & self.options.keys()
        on_areas = "bym2" if baseline and not self.correlated and not repeats_noise else "besag"
        return [SPACE_MODELS[self.model or ("matern" if schema.on_mesh else on_areas)](self.options)]

    def with_models(self, baseline: str, slopes: str) -> list[Self]:
        """The term with its models named: two terms, if its baseline and its slopes have different ones."""
        pieces = (
            [self] if baseline == slopes else [self.keeping(True, ()), self.keeping(False, self.products)]
        )
        found = []
        for piece, model in zip(pieces, (baseline, slopes), strict=False):
            unused = self.options.keys() - self.declared() - SPACE_MODELS[model].declared().keys()
            found += [piece.with_options(model=model, **dict.fromkeys(unused))] if piece else []
        return found

    def written_out(self, schema: Schema, axes: Sequence[Axis]) -> Sequence[Term]:
        pieces = self.with_models(*(self.models(schema, baseline)[0].name for baseline in (True, False)))
        return [term for piece in pieces for term in FieldTerm.written_out(piece, schema, axes)]


class TimeTerm(FieldTerm):
    kind = call = "time"
    over_time = True
    model = Option(one_of(TIME_MODELS), "rw1")

    def models(self, schema: Schema, baseline: bool) -> list[FieldModel]:
        return [TIME_MODELS[self.model](self.options)]

    def brings_global_effects(self, schema: Schema) -> bool:
        return self.mean and not TIME_MODELS[self.model](self.options).flat


class TwoModelTerm(FieldTerm):
    """A term that names a model over space and one over time. model= sets whichever of them it can."""

    over_space = over_time = True
    model = Option(one_of(ChainMap[str, Any](TIME_MODELS, SPACE_MODELS)), None)
    space_model = Option(one_of(SPACE_MODELS), None)
    time_model = Option(one_of(TIME_MODELS), None)

    def normalised(self) -> Self:
        options, model = self.with_options(model=None).options, self.model
        for name, models in (("space_model", SPACE_MODELS), ("time_model", TIME_MODELS)):
            if model in models and options.setdefault(name, model) != model and model != "iid":
                raise self.error(f"model={model!r} contradicts {name}={options[name]!r}. Keep one.")
        spatial = self._has_dependence(options.get("space_model")) and options.get("time_model") != "ar1"
        return replace(self, options=_with_dependence(options) if spatial else options)

    @staticmethod
    def _has_dependence(model: str | None) -> bool:
        return model is not None and "dependence" in SPACE_MODELS[model].declared()

    def models(self, schema: Schema, baseline: bool) -> list[FieldModel]:
        space, time = ("matern", "iid") if schema.on_mesh else ("besag", "rw1")
        options = {"start": "proper", **self.options} if schema.on_mesh else self.options
        return [
            TIME_MODELS[self.time_model or time](options),
            SPACE_MODELS[self.space_model or space](options),
        ]


class SpaceTimeTerm(TwoModelTerm):
    kind = call = "spacetime"
    main = Option(flag, None)

    def with_implied(self, others: Sequence[Term], schema: Schema) -> Sequence[Term]:
        """Brings the space() and time() terms of the columns for which the formula has none."""
        needed = self.sums_to_zero(schema, True) or axis_of(self.models(schema, True), SpaceModel).independent
        if not (needed if self.main is None else self.main):
            return [self]
        found: list[Term] = []
        for kind in SpaceTerm, TimeTerm:
            given = [other for other in others if isinstance(other, kind) and other.per in (None, self.per)]
            covered = {frozenset(product) for other in given for product in other.products}
            options = {k: self.options[k] for k in _PASSED_ON if k in self.options and k in kind.accepted()}
            if kind is TimeTerm and self.time_model in ("rw2", "drift", "seasonal"):
                options["model"] = self.time_model
            if kind is SpaceTerm and options.get("scale") is False and self.has_baseline:
                options["model"] = "besag"
            main = self.as_kind(kind, options).keeping(
                not any(other.has_baseline for other in given),
                (product for product in self.products if frozenset(product) not in covered),
            )
            found += [main] if main else []
        return [*found, self.with_options(main=False)]

    def written_out(self, schema: Schema, axes: Sequence[Axis]) -> Sequence[Term]:
        return [term.with_options(main=False) for term in super().written_out(schema, axes)]
