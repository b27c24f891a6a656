"""A likelihood in which each row counts as many times as its weight."""

from geovary.arrays import Array
from geovary.families.likelihood import Likelihood, Part


class Weighted(Likelihood):
    def __init__(self, inner: Likelihood, weights: Array) -> None:
        self.inner, self.weights = inner, weights

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return [term * self.weights for term in self.inner._orders(eta, order)]

    def _mixed(self, eta: Array) -> list[Array]:
        return [term * self.weights for term in self.inner._mixed(eta)]

    def part(self, index: int) -> Part | None:
        own = self.inner.part(index)
        return own and Part(own.rows, Weighted(own.likelihood, self.weights[own.rows]))

    def scores(self, eta: Array) -> Array:
        return self.inner.scores(eta) * self.weights

    def information(self, eta: Array) -> Array:
        return self.inner.information(eta) * self.weights
