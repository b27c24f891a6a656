"""Maps from the unbounded scale on which a hyperparameter is estimated to the one on which it is read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np


class Scale(ABC):
    @abstractmethod
    def natural(self, t: Any) -> Any:
        """The value as users read it; increasing in t."""

    @abstractmethod
    def internal(self, value: Any) -> Any:
        """The inverse of `natural`."""

    @abstractmethod
    def log_slope(self, t: float) -> tuple[float, float]:
        """log(d natural / dt) and its derivative."""


@dataclass(frozen=True)
class Identity(Scale):
    """For a parameter that may be any number."""

    def natural(self, t: Any) -> Any:
        return t

    def internal(self, value: Any) -> Any:
        return value

    def log_slope(self, t: float) -> tuple[float, float]:
        return 0.0, 0.0


@dataclass(frozen=True)
class Log(Scale):
    """lower + exp(t)"""

    lower: float = 0.0

    def natural(self, t: Any) -> Any:
        return self.lower + np.exp(t)

    def internal(self, value: Any) -> Any:
        return np.log(value - self.lower)

    def log_slope(self, t: float) -> tuple[float, float]:
        return t, 1.0


@dataclass(frozen=True)
class Logit(Scale):
    """lower + (upper - lower) / (1 + exp(-t))"""

    lower: float = 0.0
    upper: float = 1.0

    def natural(self, t: Any) -> Any:
        return self.lower + (self.upper - self.lower) * np.exp(-np.logaddexp(0, -t))

    def internal(self, value: Any) -> Any:
        return np.log((value - self.lower) / (self.upper - value))

    def log_slope(self, t: float) -> tuple[float, float]:
        return np.log(self.upper - self.lower) - abs(t) - 2 * np.log1p(np.exp(-abs(t))), -np.tanh(t / 2)
