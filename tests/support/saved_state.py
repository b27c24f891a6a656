"""What a saved file does to an object's state."""

import json

import numpy as np


def stored(state):
    """Fails unless every value is JSON or a plain numeric array."""
    arrays = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
    assert all(array.dtype.kind in "biuf" for array in arrays.values())
    plain = json.dumps({key: value for key, value in state.items() if key not in arrays}, allow_nan=False)
    return {**json.loads(plain), **{key: array.copy() for key, array in arrays.items()}}
