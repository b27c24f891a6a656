"""A product of expressions, such as x:z, which a formula's terms multiply."""

from collections.abc import Iterable
from typing import TypeAlias

from geovary.formula.parsing.syntax import Node

# The empty product is the intercept.
Product: TypeAlias = tuple[Node, ...]

INTERCEPT = "Intercept"


def product_name(product: Product) -> str:
    return ":".join(node.label for node in product) or INTERCEPT


def summands(intercept: bool, products: Iterable[Product]) -> list[str]:
    """The texts that a formula joins with '+', starting with "1" or "0"."""
    return [str(int(intercept)), *(":".join(map(str, product)) for product in products)]
