"""A term on the link scale, as a difference from its value at a reference."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import diags_array, vstack

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import Effect
from geovary.formula.evaluation.expressions import sources_of
from geovary.results.effects.references import is_numeric, reference_values, with_references
from geovary.results.estimates.ratios import Per, amount_of, require_amount
from geovary.results.estimates.term_effects import fixed_columns_of, term_effect
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.predictors import columns_of, padded, reaching
from geovary.results.tabulation.linear import Linear


class LinkEffect:
    """One term of a fit. `fields` are its fields, and are empty for a fixed term."""

    def __init__(self, fit: FittedModel, term: str, part: Part) -> None:
        self.fit, self.term, self.part = fit, term, part
        design = fit.design
        self.fixed = [design.fixed[j] for j in fixed_columns_of(design, term, part)]
        self.fields = () if self.fixed else design.find(term, part)
        self.parts = list(dict.fromkeys([c.part for c in self.fixed] + [field.part for field in self.fields]))

    @property
    def is_curve(self) -> bool:
        """Whether it is a function of covariates, and neither a field over places nor the slope of another."""
        return all(field.smooth and not field.multiplier.measures for field in self.fields)

    @property
    def covariates(self) -> list[str]:
        """The columns that it runs over."""
        if self.fixed:
            return list(dict.fromkeys(name for column in self.fixed for name in column.variables))
        field = self.fields[0]
        smoothed = [name for spline in field.splines for name in sources_of(spline.node)]
        others = [name for name in columns_of(self.fit.design, field) if name not in field.variables]
        return list(dict.fromkeys(smoothed or others))

    def usual_reference(self) -> dict[str, Any] | None:
        """What a ratio is read against by default: an amount's median, and a factor's first level."""
        if not self.is_curve:
            return None
        design, keys = self.fit.design, term_effect(self.fit, self.term, None, self.part).keys
        return {n: "median" if is_numeric(design, n) else keys[n].iloc[0] for n in self.covariates}

    def values_of(self, reference: Any) -> dict[str, Any]:
        def curve() -> tuple[pd.DataFrame, Array]:
            first = term_effect(self.fit, self.term, None, self.part).keys.iloc[0]
            linear = self.linear(None, {name: first[name] for name in self.covariates}, "unit")
            return linear.keys, linear.matrix @ linear.posterior.estimate

        return reference_values(self.fit.design, reference, self.covariates, curve)

    def linear(self, at: Any, reference: dict[str, Any] | None, per: Per) -> Linear:
        fit = self.fit
        whole = term_effect(fit, self.term, at, self.part)
        require_amount(self.term, (m for field in self.fields for m in field.multiplier.measures), per)
        amounts = [amount_of(fit.design, field.multiplier.measures, per) for field in self.fields]
        if len(self.fields) < 2:
            owned = [np.arange(len(whole.keys))]
        else:
            parts = whole.keys["part"] if len(fit.design.family.parts) > 1 else None
            owned = [
                np.flatnonzero(
                    (whole.keys["term"] == field.term)
                    & (True if parts is None else parts == fit.design.family.parts[field.part])
                )
                for field in self.fields
            ]
        if reference is not None:
            whole = self._differences(whole, owned, reference)
        if per == "unit":
            return whole
        steps = np.repeat(amounts or [1.0], [len(rows) for rows in owned])
        return replace(whole, matrix=diags_array(steps) @ whole.matrix)

    def _differences(self, whole: Linear, owned: list[Array], reference: dict[str, Any]) -> Linear:
        labels = [] if len(self.fields) < 2 else ["term", *["part"] * (len(self.fit.design.family.parts) > 1)]
        points = whole.keys.drop(columns=labels).rename(columns={f"{name}_": name for name in labels})
        both, count = with_references(points, reference), len(points)
        design, posterior = reaching(self.fit, both)
        pieces = []
        for rows, field in zip(
            owned, design.find(self.term, self.part) if self.fields else [None], strict=True
        ):
            pairs = both.iloc[np.concatenate([rows, count + rows])].reset_index(drop=True)
            matrix = self._matrix(design, field, pairs)
            pieces.append(matrix[: len(rows)] - matrix[len(rows) :])
        return Linear(whole.keys, vstack(pieces, format="csr"), posterior)

    def _matrix(self, design: Design, field: Effect | None, points: pd.DataFrame) -> Sparse:
        """The term at these points. A curve takes in every other term of its covariates alone, as x does I(x^2)."""
        own = [] if field is None else [design.effect_matrix(field, points)]
        if not self.is_curve:
            return own[0]
        part, names = self.parts[0] if field is None else field.part, set(self.covariates)
        table = padded(design, points, list(design.table.columns))
        fixed = [j for j, c in enumerate(design.fixed) if c.variables and set(c.variables) <= names]
        chosen = diags_array(np.isin(np.arange(design.latent.size), fixed).astype(float))
        curves = [
            design.contribution(other, table)
            for other in design.effects
            if other.smooth and other.part == part and other is not field
            if set(columns_of(design, other)) <= names
        ]
        return sum([*own, *curves], design.rows(table, offset=False).matrices[part] @ chosen)
