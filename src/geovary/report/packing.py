"""Arrays inside the page."""

import base64

import numpy as np

from geovary.arrays import Array


def floats(values: Array) -> list[str]:
    return _packed(values, "<f4")


def counts(values: Array) -> list[str]:
    return _packed(values, "<u2" if np.max(values, initial=0) < 2**16 else "<u4")


def _packed(values: Array, kind: str) -> list[str]:
    """The type and the bytes, which `unpack` in common.js reads."""
    return [kind[1:], base64.b64encode(np.asarray(values).astype(kind).tobytes()).decode()]
