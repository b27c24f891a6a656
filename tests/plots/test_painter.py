import subprocess

import pytest
from support.shown import fitted

from geovary.plots.local import slope_maps
from geovary.plots.painter import open_painter, png


@pytest.fixture
def processes(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    return started


def test_another_process_draws_the_same_image_whatever_the_folder_holds(processes, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise ImportError")
    monkeypatch.chdir(tmp_path)
    maps = slope_maps(fitted("counts"))
    with open_painter(apart=True) as painter:
        image = painter(maps)()
    assert processes[0].returncode == 0
    assert image == png(maps)


def test_the_figure_outlives_its_painter(processes):
    maps = slope_maps(fitted("counts"))
    with open_painter(apart=True) as painter:
        processes[0].kill()
        assert painter(maps)() == png(maps)


def test_a_run_that_fails_leaves_no_process_behind(processes):
    with pytest.raises(KeyboardInterrupt), open_painter(apart=True):
        raise KeyboardInterrupt
    assert processes[0].returncode is not None
