"""Whatever state the cache is in, a kernel gives the right answer."""

import errno
import importlib.util
import os
import sys

import numba
import numpy as np
import pytest
from numba.core import caching

from geovary.sparse import kernel_cache

SOURCE = """
from geovary.sparse.kernel import kernel

FACTOR = {factor}

@kernel
def scaled(x: float) -> float:
    return FACTOR * x
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports a kernel as a new process would, and gives its answer and whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    kernel_cache._report_unsaved.cache_clear()
    path = tmp_path / "scaling.py"

    def start(factor=1.2345):
        if not path.exists() or path.read_text() != SOURCE.format(factor=factor):
            path.write_text(SOURCE.format(factor=factor))
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("scaling", path))
        monkeypatch.setitem(sys.modules, "scaling", module)
        module.__spec__.loader.exec_module(module)
        return module.scaled(1.0), bool(module.scaled.stats.cache_hits)

    return start


DAMAGE = {
    "emptied": lambda raw: b"",
    "cut short": lambda raw: raw[: len(raw) // 2],
    "zeroed": lambda raw: bytes(len(raw)),
    "random": lambda raw: np.random.default_rng(0).bytes(len(raw)),
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_mended(start, tmp_path, suffix, damage):
    start()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start(), start()] == [(1.2345, False), (1.2345, True)]


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [("nbc", np.float64(1.2345).tobytes(), np.float64(9).tobytes()), ("nbi", b".1.nbc", b"\0\0.nbc")],
    ids=["a constant in the machine code", "a name in the index"],
)
def test_damage_that_leaves_a_file_readable_is_caught(start, tmp_path, suffix, old, new):
    start()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))
    assert [start(), start()] == [(1.2345, False), (1.2345, True)]


def test_a_full_disk_is_reported_once_and_never_revives_an_older_kernel(start, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    start()
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", full)
    assert [start(2.0), start(2.0)] == [(2.0, False)] * 2
    assert capsys.readouterr().err.count("cannot save its compiled kernels") == 1


def test_with_no_writable_folder_the_advice_works(start, tmp_path, monkeypatch, capsys):
    # A file in a folder's place stops even an administrator.
    for name in "cache", "__pycache__":
        (tmp_path / name).touch()
    monkeypatch.setattr(caching.AppDirs, "user_cache_dir", str(tmp_path / "cache"))
    assert [start(), start()] == [(1.2345, False)] * 2
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "elsewhere"))
    assert [start(), start()] == [(1.2345, False), (1.2345, True)]
