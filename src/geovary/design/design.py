"""A model as frozen terms: the one path from any table to rows of the latent model."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import families
from geovary.arrays import Array, Sparse
from geovary.design.assembly.dispersion_effects import with_ties
from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.design.assembly.fixed_effects import fixed_precision
from geovary.design.assembly.fixed_priors import FixedPriors, Priors
from geovary.design.assembly.history import History, lagged_data
from geovary.design.assembly.predictor_rows import Rows, offsets, predictor_matrix
from geovary.design.freezing.new_copies import is_mean
from geovary.design.freezing.state import DesignState, freeze
from geovary.design.identification.unbounded_effects import unbounded_notes
from geovary.design.queries import grids
from geovary.design.queries.coefficients import Coefficient, find_coefficients
from geovary.design.queries.lookup import find_coefficient, find_effects, named_coefficients
from geovary.design.sharing.shared_states import sd_factor, shared_states
from geovary.design.specification import model_frame
from geovary.design.specification.censored_responses import require_information
from geovary.design.specification.dispersion import with_dispersion
from geovary.design.specification.exposures import refuse_impossible_offsets
from geovary.design.specification.model_formula import Formula, formula_text
from geovary.design.specification.part_formulas import check_formula, formula_texts, read_formulas
from geovary.design.specification.response_categories import with_categories
from geovary.design.specification.response_reader import ResponseReader
from geovary.design.specification.saved_reading import SavedReading
from geovary.domains.domain import Domain
from geovary.domains.rows import reading_notes
from geovary.errors import GeovaryError
from geovary.families.family import Family, Response
from geovary.families.wrappers import Censored, Dispersed, KnownNoise
from geovary.formula.encoding.column_coding import Measure
from geovary.formula.encoding.entries import assemble
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.evaluation.expressions import Memory, sources_of
from geovary.inference.model import LatentModel
from geovary.read.columns import find_column, match_column, match_columns


class Design:
    """A formula bound to a table, a space, a time column and a family.

    table: the columns used, for the rows kept; `kept` gives their positions among the `n_data` rows given.
    values: the response of each of those rows, NaN where it is missing or has no weight, and only a rough value
        where it is censored. latent: the model of the others.
    notes: how the formula was understood. warnings: why some fixed effects cannot be trusted.
    history: the earlier values that lags read. `table` has a column for each lag.
    earlier: the history of the design of which this is a variant.
    reading: for a saved model, its periods and factors, which are then not worked out from the table.
    units: the unit of each predictor's default priors. inputs: the options that `response_reader` takes.
    other_responses: `values` came from `with_responses`, and not from the table.
    """

    other_responses = False

    def __init__(
        self,
        formula: str | Sequence[str] | Mapping[str, str],
        data: pd.DataFrame,
        *,
        space: Domain | None = None,
        time: str | None = None,
        family: str | Family = "gaussian",
        standardize: bool = True,
        missing: str = "error",
        priors: Priors = None,
        reading: SavedReading | None = None,
        earlier: History | None = None,
        **inputs: Any,
    ) -> None:
        self.family = families.resolve(family).unwrapped
        check_formula(formula)
        model_frame.check_arguments(data, time, standardize, missing)
        self.reading, schema = reading, model_frame.schema_of(space)
        if reading is not None:
            schema = replace(schema, axis=reading.axis, memory=Memory(categorical=set(reading.factors)))
        read = reading_notes(data, space)
        data = data if space is None else space.with_columns(data)
        columns = [str(name) for name in data.columns.tolist()]
        self.family = with_categories(self.family, formula, data)
        formula, self.family = with_dispersion(formula, self.family, columns, inputs.get("se") is not None)
        self._texts = formula_texts(formula, self.family)
        formulas = read_formulas(self._texts, self.family, columns)
        assert formulas[0].response is not None
        reader = ResponseReader.of(self.family, formulas[0].response, inputs, partial(find_column, columns))
        self.space: Any = space
        self.standardize, self._missing = bool(standardize), missing
        self.time = None if time is None else find_column(columns, time)

        needed = [*schema.place_columns, *([] if self.time is None else [self.time])]
        needed += [name for formula in formulas for node in formula.nodes() for name in sources_of(node)]
        usable = lagged_data(data, formulas, schema, self.time, needed, missing, earlier)
        whole, outcome = Frame(usable.table, Schema()), sources_of(reader.node)
        empty = model_frame.unexposed_rows(whole, formulas, self.family, reader)
        answered = reader.answered(whole, self.family)
        self.table, kept, dropped = model_frame.used_table(
            whole, needed, outcome, reader.fitted_columns, answered, missing, empty
        )
        self.n_data, self.kept, dropped = len(data), usable.rows[kept], usable.notes + dropped
        self.table, self.history, schema = usable.frozen(self.table, kept, schema)
        frame = Frame(self.table, schema)
        self.response_reader = reader = reader.learnt(frame, self.family)
        self._given, remarks = reader.read(frame, self.family)
        response = self._observed_response(frame)
        dispersed = isinstance(self.family, Dispersed)
        self.family = self.family.unwrapped.fitted_to(response)
        if dispersed:
            self.family = Dispersed(self.family, bool(formulas[-1].terms))
        if reader.se is not None:
            self.family = KnownNoise(self.family)
        if not self.family.handles(response):
            self.family = Censored(self.family)
        ignored = [name for name in reader.fitted_columns if name not in (*needed, *outcome)]
        frame = model_frame.located(frame, self.time, self.observed, self.family, ignored)
        if self._given.weights is not None:
            frame.weights = np.where(np.isfinite(self._given.weights), self._given.weights, 1.0)

        state = freeze(
            formulas,
            frame,
            self.observed,
            self.family,
            response,
            self.standardize,
            priors,
            len(self._texts) == 1,
        )
        self._state = shared_states({"": state})[""]
        self.units = tuple(self._state.factory.units)
        self.notes, self.warnings = (*read, *dropped, *remarks, *self._state.notes), self._state.warnings
        matrices, offset, _ = self._observed_rows(self._rows(frame, True))
        precision = fixed_precision(self.fixed, self.family, response, offset)
        hypers = self.family.hypers(response)
        chosen = self.priors.as_arrays(self.fixed, self.family, self.units) if self.priors else None
        self.latent = LatentModel(
            self.family, hypers, response, matrices, offset, precision, self._state.fields, chosen=chosen
        )
        if dispersed:
            self.latent = with_ties(self.latent, self.fixed, self.family.level(response))  # type: ignore[attr-defined]
        self.notes += self.unbounded

    @classmethod
    def from_specification(
        cls,
        specification: Mapping[str, Any],
        table: pd.DataFrame,
        space: Domain | None,
        values: Array | None = None,
        reading: SavedReading | None = None,
    ) -> Self:
        names = "time", "standardize", "missing", *ResponseReader.OPTIONS
        options: dict[str, Any] = {name: specification.get(name) for name in names}
        design = cls(
            specification["formula"],
            table,
            space=space,
            family=families.from_dict(specification["family"]),
            priors=FixedPriors.from_list(specification.get("priors")),
            reading=reading,
            **options,
        )
        if values is None or np.array_equal(values, design.values, equal_nan=True):
            return design
        return design.with_responses(values)

    @property
    def specification(self) -> dict[str, Any]:
        """With `table` and `space`, all that is needed to build this design again."""
        return {
            "formula": self._texts[0] if len(self._texts) == 1 else list(self._texts),
            "time": self.time,
            "family": self.family.to_dict(),
            "standardize": self.standardize,
            **self.response_reader.options,
            "missing": self._missing,
            **({"priors": self.priors.to_list()} if self.priors else {}),
        }

    @property
    def resolved_formula(self) -> str | list[str]:
        """The formula of each part with every default term, model and option written out."""
        axes = {id(effect.source): effect.component.axes for effect in self.effects}
        written = read_formulas(self._texts, self.family, self.formulas[0].columns)
        resolved = []
        for formula, spelled in zip(written, self.formulas, strict=True):
            terms = (t.written_out(self._state.schema, axes.get(id(t), ())) for t in spelled.terms)
            # Fixed effects stay as they were written: listing the implied ones would reorder x.
            resolved.append(replace(formula, terms=tuple(chain.from_iterable(terms))))
        return formula_text(resolved)

    @property
    def response(self) -> str:
        return self.response_reader.name

    @property
    def values(self) -> Array:
        return self._given.values

    @property
    def counts(self) -> Array:
        """How many times each row of the table counts where rows are pooled: its weight, or 1 if it has none."""
        return np.where(self._given.counts > 0, self._given.counts, 1.0)

    @property
    def censored(self) -> Array:
        """Marks the rows of the table of whose response only bounds are known."""
        return self._given.censored & self.observed

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value that the response of each row of the table may have had."""
        lower, upper = np.where(self.observed, self._given.bounds, np.nan)
        return lower, upper

    @property
    def observed(self) -> Array:
        return ~np.isnan(self.values)

    @property
    def axis(self) -> Any:
        return self._state.schema.axis

    @property
    def place_columns(self) -> tuple[str, ...]:
        return self._state.schema.place_columns

    @property
    def time_columns(self) -> tuple[str, ...]:
        return (self.time,) if self.time else ()

    @property
    def formulas(self) -> tuple[Formula, ...]:
        """One formula for each predictor, with every implied term written out."""
        return self._state.formulas

    @property
    def state(self) -> DesignState:
        return self._state

    @property
    def fixed(self) -> tuple[FixedColumn, ...]:
        return self._state.fixed

    @property
    def priors(self) -> FixedPriors:
        """Those that the user chose for fixed effects."""
        return self._state.priors

    @property
    def effects(self) -> tuple[Effect, ...]:
        return self._state.effects

    @property
    def fixed_matrix(self) -> Sparse:
        """The matrix that takes the latent vector x to the fixed effects, per original unit."""
        return self.fixed_rows(np.arange(len(self.fixed)))

    def fixed_rows(self, chosen: Array, amounts: Array | float = 1.0) -> Sparse:
        """The rows of `fixed_matrix` at these positions, each times its amount."""
        weights = amounts * (1 / np.array([self.fixed[j].scale for j in chosen], float))
        entries = weights, np.array(chosen, int), np.arange(len(chosen) + 1)
        return sparse.csr_array(entries, shape=(len(chosen), self._state.size))

    @property
    def sd_factors(self) -> Array:
        """The factor that takes each of the latent model's hyperparameters to original units."""
        factors = {
            h: sd_factor(e, self._state) for e in self.effects for h in e.hypers if h.parameter == "sd"
        }
        return np.array([factors.get(hyper, 1.0) for hyper in self.latent.hypers])

    @property
    def fields(self) -> pd.DataFrame:
        rows = [(self.family.parts[e.part], e.term, e.column, e.model, e.size) for e in self.effects]
        table = pd.DataFrame(rows, columns=["part", "term", "coefficient", "model", "size"])
        return table if len(self.family.parts) > 1 else table.drop(columns="part")

    @property
    def unbounded(self) -> tuple[str, ...]:
        """A note for each effect that the data limit on one side only, such as that of a level with only zeros."""
        return tuple(unbounded_notes(self.latent, self.fixed, self.effects, self.table, self.observed))

    def require(self, method: str) -> None:
        """Refuses an offset that cannot be a log; and, without a prior, an effect that the data do not bound."""
        refuse_impossible_offsets(self.formulas, self.family.links, self.table)
        if self.warnings and method in ("ml", "reml"):
            raise GeovaryError(
                f"{' '.join(self.warnings)} With no prior, method={method!r} has no finite estimate."
                " If the effect is real, give it one with priors=."
            )

    def rows(self, table: pd.DataFrame | None = None, *, offset: bool = True) -> Rows:
        """The predictors of a table, by default the fitted one. New periods and groups need `extended` first."""
        latent = self.latent
        if table is None and self.observed.all():
            known = latent.offset if offset else np.zeros_like(latent.offset)
            return Rows(latent.matrices, known, latent.response)
        return self._rows(self._frame(table), offset)

    def new_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """A user's table with its lags. If the model has both x and X, and the table only one, the other is blank.

        It would otherwise be read from its twin, as names may differ in letter case.
        """
        names = [*self.table.columns, *self.history.columns]
        found = match_columns(table.columns, names).values()
        twins = [
            name for name in names if name not in found and match_column(table.columns, name) is not None
        ]
        return self.history.lagged(table.assign(**dict.fromkeys(twins, np.nan)) if twins else table)

    def contribution(self, effect: Effect, table: pd.DataFrame | None = None) -> Sparse:
        """One effect's term of the predictor."""
        frame = self._frame(table)
        return assemble([effect.block(frame)], (frame.size, self._state.size))

    def extended(self, table: pd.DataFrame, estimate: Array | None = None) -> tuple[Self, Array | None]:
        """A design whose fields reach this table's periods and groups, and where our x lies in its x.

        New periods of a `per=` term also need `estimate`, the fitted x.
        """
        grown = self._state.extended(self._frame(table), estimate)
        if grown is None:
            return self, None
        design = self._with_state(grown[0])
        kept, shape = grown[1], (len(self.latent.response.values), grown[0].size)
        matrices = tuple(
            sparse.csr_array((m.data, kept[m.indices], m.indptr), shape=shape) for m in self.latent.matrices
        )
        design.latent = replace(self.latent, matrices=matrices, fields=grown[0].fields)
        return design, kept

    def with_state(self, state: DesignState) -> Self:
        """The same rows and fixed effects with the fields of this state, such as those that outcomes share."""
        design = self._with_state(state)
        design.notes = (*(note for note in self.notes if note not in self._state.notes), *state.notes)
        matrices = design._observed_rows(design._rows(design._frame(None), True)).matrices
        design.latent = replace(self.latent, matrices=matrices, fields=state.fields)
        return design

    def with_estimate(self, estimate: Array) -> Self:
        """The design in which periods of `per=` that have no response take their means from this fitted x."""
        if not self._state.predicts_means:
            return self
        if any(self.contribution(e)[self.observed].nnz for e in self.effects if is_mean(e)):
            raise GeovaryError(
                "These responses fill a period of per= that had none when the model was built. Build it afresh, "
                "with model.replace(data=...)."
            )
        return self._with_state(replace(self._state, estimate=estimate))

    def with_responses(self, values: Any) -> Self:
        """The same frozen terms and priors for other responses, one a row; NaN leaves a row out.

        A value within the bounds of a censored row stays censored, and a row of weight 0 stays out.
        """
        values = np.array(values, float)
        if values.shape not in (self.values.shape, (self.n_data,)):
            raise GeovaryError(
                f"Give one response for each of the {self.n_data:,} rows, not {values.size:,}."
            )
        design = copy(self)
        design.other_responses = True
        design._given = self._given.reported(values if len(values) == len(self.table) else values[self.kept])
        response = design._observed_response(self._frame(None))
        matrices, offset, _ = design._observed_rows(self.rows())
        design.latent = replace(self.latent, response=response, matrices=matrices, offset=offset)
        return design

    def find(self, term: str, part: int | str | None = None) -> tuple[Effect, ...]:
        """The effects with this label, or from this term of the formula."""
        return find_effects(term, self.effects, self.family.part_index(part), list(self.table.columns))

    def effect_grid(self, effect: Effect, at: pd.DataFrame | None = None) -> pd.DataFrame:
        return grids.levels_of(
            effect.component, self._state.schema, self.table, None if at is None else self._frame(at)
        )

    def effect_matrix(self, effect: Effect, table: pd.DataFrame) -> Sparse:
        """The field's own value, per original unit of the column that it multiplies."""
        block = effect.level(self._frame(table)).times(effect.sd_factor)
        return assemble([block], (len(table), self._state.size))

    def effect_parts(self, effect: Effect, table: pd.DataFrame) -> dict[str, Sparse]:
        """An effect's term of the predictor, split into the parts that are structured and unstructured over space."""
        whole = {"structured" if effect.structured_in_space else "unstructured": None}
        parts = self._state.fields[effect.field].parts or whole
        frame, shape = self._frame(table), (len(table), self._state.size)
        return {name: assemble([effect.block(frame, basis=basis)], shape) for name, basis in parts.items()}

    @cached_property
    def coefficients(self) -> tuple[Coefficient, ...]:
        schema, parts = self._state.schema, range(len(self.family.parts))
        return tuple(c for part in parts for c in find_coefficients(self.fixed, self.effects, part, schema))

    def coefficient(self, name: str, part: int | str | None = None) -> Coefficient:
        return find_coefficient(name, self.coefficients, self.family, part, self._state.schema)

    def parts_with(self, name: str) -> list[str]:
        """The parts of the family that have this coefficient."""
        found = named_coefficients(name, self.coefficients, self._state.schema)
        return list(dict.fromkeys(self.family.parts[coefficient.part] for coefficient in found))

    def coefficient_grid(self, coefficient: Coefficient, at: pd.DataFrame | None = None) -> pd.DataFrame:
        """The places, periods and levels that a coefficient depends on; or `at`, crossed with those it lacks."""
        return coefficient.grid(self._state.schema, self.table, None if at is None else self._frame(at))

    def coefficient_matrix(
        self, coefficient: Coefficient, table: pd.DataFrame, kinds: Collection[str] | None = None
    ) -> Sparse:
        """From x to the coefficient at each row, or to some `kinds` of its parts, per original unit."""
        frame = self._frame(table)
        return assemble(coefficient.blocks(frame, kinds), (frame.size, self._state.size))

    def values_of(self, measure: Measure) -> Array:
        """A numeric covariate in the rows that have a response, in its original unit."""
        return measure.values(self._frame(None))[self.observed] * measure.scale + measure.centre

    def _frame(self, table: pd.DataFrame | None) -> Frame:
        return Frame(self.table if table is None else table, self._state.schema)

    def _with_state(self, state: DesignState) -> Self:
        design = copy(self)
        design._state = state
        vars(design).pop("coefficients", None)
        return design

    def _rows(self, frame: Frame, offset: bool) -> Rows:
        parts = range(len(self.formulas))
        matrices = tuple(
            predictor_matrix(frame, self.fixed, self.effects, p, self._state.size) for p in parts
        )
        known = offsets(frame, self.formulas) if offset else np.zeros((len(parts), frame.size))
        return Rows(matrices, known, self.response_reader.inputs(frame))

    def _observed_rows(self, rows: Rows) -> Rows:
        if self.observed.all():
            return rows
        which = np.flatnonzero(self.observed)
        return Rows(
            tuple(matrix[which] for matrix in rows.matrices), rows.offset[:, which], rows.response.take(which)
        )

    def _observed_response(self, frame: Frame) -> Response:
        self.response_reader.check(self._given, frame)
        response = self._given.take(self.observed)
        if (response.counts == 1).all():
            response = response.unweighted
        if not self.family.survival:
            require_information(response, self.family, self.response)
        self.family.check(response, self.response, self.table.index.to_numpy()[self.observed])
        return response
