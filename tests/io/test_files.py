import errno
import os
import subprocess
import sys

import pytest

import geovary as gv
from geovary.files import atomic, write_text
from geovary.io.export.folder import RECORD, replacing

KNOWN = ("a.csv", "b.csv", "c.csv")


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def run(folder, mark, names):
    with replacing(folder, KNOWN) as scratch:
        for name in names:
            (scratch / name).write_text(mark)
        (scratch / RECORD).write_text(f'{{"program": "geovary", "files": {list(names)}}}'.replace("'", '"'))


@pytest.mark.parametrize(
    ("accident", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), gv.GeovaryError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_full_disk_or_ctrl_c_leaves_the_earlier_file_whole(tmp_path, accident, raised):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(raised), atomic(tmp_path / "a.txt") as scratch:
        scratch.write_text("half")
        raise accident
    assert contents(tmp_path) == {"a.txt": "old"}


def test_a_kill_leaves_the_earlier_file_whole(tmp_path):
    path = write_text(tmp_path / "a.txt", "old")
    code = "import os, sys, geovary.files as f\nwith f.atomic(sys.argv[1]) as s: s.write_text('half'); os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 9
    assert path.read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_a_private_file_stays_private(tmp_path):
    write_text(tmp_path / "a", "old").chmod(0o600)
    assert write_text(tmp_path / "a", "new").stat().st_mode & 0o777 == 0o600


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    write_text(tmp_path / "file", "")
    with pytest.raises(gv.GeovaryError, match="Could not write .*inner"):
        write_text(tmp_path / "file" / "inner", "")
    with pytest.raises(gv.GeovaryError, match="is a folder"):
        write_text(tmp_path, "")


def test_a_second_run_leaves_none_of_the_first_and_all_of_the_users_files(tmp_path):
    run(tmp_path, "old", ["a.csv", "b.csv"])
    (tmp_path / "c.csv").write_text("mine")
    run(tmp_path, "new", ["a.csv"])
    assert {name: text for name, text in contents(tmp_path).items() if name != RECORD} == {
        "a.csv": "new",
        "c.csv": "mine",
    }
    with pytest.raises(gv.GeovaryError, match="would replace 'c.csv'"):
        run(tmp_path, "newer", ["a.csv", "c.csv"])
    assert contents(tmp_path)["c.csv"] == "mine"


@pytest.mark.parametrize("failing", range(6))
def test_a_file_held_open_by_excel_leaves_the_whole_earlier_run(tmp_path, monkeypatch, failing):
    run(tmp_path, "old", ["a.csv", "b.csv"])
    before, moves, replace = contents(tmp_path), iter(range(99)), os.replace

    def move(source, target):
        assert len(set(contents(tmp_path).values()) & {"old", "new"}) <= 1
        if next(moves) == failing:
            raise PermissionError(errno.EACCES, "In use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", move)
    with pytest.raises(gv.GeovaryError, match="has the file open"):
        run(tmp_path, "new", ["a.csv", "c.csv"])
    assert contents(tmp_path) == before
