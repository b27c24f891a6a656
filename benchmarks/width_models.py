"""The models of the width benchmark: one for each family, kind of observation, term and model of a field."""

from dataclasses import dataclass, field

from width_studies import Panel, Survey

from geovary.families.registry import NAMES
from geovary.terms.field_models.field_model import SPACE_MODELS, TIME_MODELS, AreaModel

TERMS = "x1 + space(1 + x1)"
# The response of each family whose name holds the key, the first that does.
RESPONSES = {
    "delta_truncated": "I(cases * present)",
    "truncated": "I(cases + 1)",
    "binomial": "cbind(hatched, failed)",
    "delta_beta": "I(share * present)",
    "beta": "share",
    "delta": "I(amount * present)",
    "tweedie": "I(amount * present)",
    "zi_": "I(cases * present)",
    "poisson": "cases",
    "nbinom": "cases",
    "ordinal": "grade",
    "multinomial": "grade",
    "weibull": "Surv(days, died)",
    "cox": "Surv(days, died)",
    "gaussian": "y",
    "student": "y",
    "": "amount",
}


@dataclass(frozen=True)
class Case:
    """`options` are those of `geovary fit`."""

    formula: str
    family: str = "poisson"
    options: dict = field(default_factory=dict)
    study: type = Panel


def response_of(family):
    return next(response for key, response in RESPONSES.items() if key in family)


# These all have the same terms, so each is set against "poisson".
FAMILIES = {
    **{family: Case(f"{response_of(family)} ~ {TERMS}", family) for family in ("poisson", *NAMES)},
    "binary": Case(f"present ~ {TERMS}", "binomial"),
    "weights": Case(f"cases ~ {TERMS}", options={"weights": "w"}),
    "se": Case(f"y ~ {TERMS}", "gaussian", {"se": "se"}),
    "censored counts": Case(f"censored(least, most) ~ {TERMS}"),
    "censored amounts": Case(f"censored(lower, upper) ~ {TERMS}", "gamma"),
    "dispersion": Case(f"cases ~ {TERMS}", "nbinom2", {"dispersion": "~ gear"}),
}

_ON_AREAS = {
    "offset": f"offset(log(pop)) + {TERMS}",
    "expected": f"expected(pop / 1000) + {TERMS}",
    "group": "x1 + (1 + x1 | id)",
    "smooth": f"s(x2) + {TERMS}",
    "surface": "s(x1, x2) + space(1)",
    "breakpt": f"breakpt(x2) + {TERMS}",
    "logistic": f"logistic(x2) + {TERMS}",
    "lag": f"lag(x2, 1) + {TERMS}",
    "lags": f"lags(x2, 3) + {TERMS}",
    "curved lags": f"lags(x2, 3, curved=True) + {TERMS}",
    "varying lags": "vary(lags(x1, 3))",
    "vary": "vary(x1)",
    "type IV": "x1 + spacetime(1)",
    **{
        f"space {name}": f"x1 + space(1 + x1, model={name!r})"
        for name, model in SPACE_MODELS.items()
        if issubclass(model, AreaModel)
    },
    **{
        f"time {name}": f"x1 + space(1) + time(1 + x1, model={name!r}{', period=3' * (name == 'seasonal')})"
        for name in TIME_MODELS
    },
}
_ON_MESH = {
    "matern": "heat + space(1 + heat, model='matern')",
    "anisotropy": "heat + space(1, anisotropy=True)",
    "matern by ar1": "heat + spacetime(1, time_model='ar1')",
}
MODELS = {
    **FAMILIES,
    **{name: Case(f"cases ~ {terms}") for name, terms in _ON_AREAS.items()},
    **{name: Case(f"cases ~ {terms}", study=Survey) for name, terms in _ON_MESH.items()},
}
