"""Compiled kernels on disk. A cache that is unwritable, full or damaged costs a compilation and nothing more.

Numba's own cache raises in each of those cases, and runs whatever machine code a file holds.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.runtime import rtsys

from geovary.files import new_folder
from geovary.version import __version__


def cache_for(function: Callable[..., Any]) -> Any:
    """What a Numba dispatcher takes as its cache."""
    try:
        return _Cache(function)
    except RuntimeError:  # Numba's sign that none of its folders can be written to
        _report_unsaved()
        return caching.NullCache()


@cache
def _report_unsaved() -> None:
    print(
        "geovary cannot save its compiled kernels, so it will compile them at every start. To prevent that, set "
        "the environment variable NUMBA_CACHE_DIR to a folder that can be written to and has room.",
        file=sys.stderr,
        flush=True,
    )


@cache
def _shared_routines() -> str:
    """A digest of the files that kernels call into. Numba watches only a kernel's own file."""
    names = "vectors.py", "dense.py", "bits.py", "elementary.py"
    sources = (Path(__file__).with_name(name).read_bytes() for name in names)
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _require_writable(locator: Any) -> None:
    """Numba tries a temporary file. Where Windows denies that, as in Program Files, Python retries for hours."""
    new_folder(Path(locator.get_cache_path()), "probe-").rmdir()


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes: list[Any] = [
        type(kind.__name__, (kind,), {"ensure_cache_path": _require_writable})
        for kind in caching.CompileResultCacheImpl._locator_classes
    ]


class _Files(caching.IndexDataCacheFile):
    """Each kernel is stored with a digest of its code and of what it was compiled from.

    The second part matters when a full disk takes the new index but leaves an older release's code in place.
    """

    def save(self, key: Any, data: Any) -> None:
        code = serialize.dumps(data)
        super().save(key, (self._digest(key, code), code))

    def load(self, key: Any) -> Any:
        try:
            digest, code = super().load(key)
            return pickle.loads(code) if digest == self._digest(key, code) else None
        except Exception:  # damaged pickles raise errors of every kind
            return None

    def _load_index(self) -> dict[Any, str]:
        try:
            index = super()._load_index()
            names = {self._data_name(number + 1) for number in range(len(index))}
            return index if set(index.values()) == names else {}
        except Exception:
            return {}

    def _digest(self, key: Any, code: bytes) -> bytes:
        origin = repr((__version__, numba.__version__, self._source_stamp, key))
        return hashlib.sha256(origin.encode() + code).digest()


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _shared_routines()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Numba's own first imports all that its compiler knows, which takes longer than loading every kernel."""
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            _report_unsaved()
