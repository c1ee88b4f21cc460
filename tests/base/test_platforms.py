"""What differs on Windows and macOS, as far as any system can show it."""

import contextlib
import sqlite3
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest

from oxynb import MAS, Bank, OxyError, toolsets
from oxynb.base import processes
from oxynb.base.paths import sqlite_uri, windows_name
from oxynb.tools.sets.files import _check_for_windows
from tests.support.parts import calculator


def test_a_sqlite_uri_names_no_host_and_keeps_odd_names(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\files\class\b.db")) == "file:////files/class/b.db"
    assert sqlite_uri(PureWindowsPath(r"C:\My work\b.db")) == "file:///C:/My%20work/b.db"
    file = tmp_path / "50%25 #1 é.db"
    with contextlib.closing(sqlite3.connect(sqlite_uri(file), uri=True)):
        assert list(tmp_path.iterdir()) == [file]


def test_a_windows_command_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr(processes, "ON_WINDOWS", True)
    line = r""""C:\My tools\py.exe" C:\O'Brien\it's.py --in="D:\a b\" \\files\class -c 'x y' "" """
    words = [r"C:\My tools\py.exe", r"C:\O'Brien\it's.py", "--in=D:\\a b\\", r"\\files\class"]
    assert processes.split_command(line) == [*words, "-c", "x y", ""]


@pytest.mark.parametrize("on_windows", [True, False])
def test_a_quote_left_open_in_a_command_is_refused(monkeypatch, on_windows):
    monkeypatch.setattr(processes, "ON_WINDOWS", on_windows)
    with pytest.raises(OxyError, match="quote is left open"):
        processes.split_command('python "server.py')


def test_the_file_tools_refuse_what_windows_would_take_for_something_else():
    root = PureWindowsPath(r"\\files\class\me")
    for path in ("notes/../console.txt", ".", r"\\FILES\class\me\a.txt"):
        _check_for_windows(root, path)
    for path in ("nul", "sub/COM1.txt", "a.txt:hidden", "a.txt.", "a /b", "why?"):
        with pytest.raises(OxyError, match="Windows allows no file"):
            _check_for_windows(root, path)
        name = PureWindowsPath(path).name
        _check_for_windows(root, windows_name(name))
    for path in ("//other/share/a", r"\\.\NUL", r"\\?\C:\a"):
        with pytest.raises(OxyError, match="outside"):
            _check_for_windows(root, path)


def test_a_file_can_change_the_case_of_its_name(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").touch()
    monkeypatch.setattr("os.path.lexists", lambda path: path.name.lower() == "notes.txt")
    mas = MAS(toolsets.files(tmp_path, confirm=False))
    assert mas.run("move_file", {"path": "notes.txt", "to": "Notes.txt"}).error is None
    assert [file.name for file in tmp_path.iterdir()] == ["Notes.txt"]
    assert "same file" in mas.run("move_file", {"path": "Notes.txt", "to": "."}).error


def test_runs_keep_their_order_while_the_clock_stands_still(tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1.8e9)
    mas = calculator(bank=Bank(tmp_path))
    made = [mas.run("calc", "?").id for _ in range(8)]
    assert [run.id for run in mas.bank.runs()] == made[::-1]


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, **options)
    return done.stdout.decode().strip() or done.stderr.decode()


def test_a_worker_reads_its_jobs_elsewhere_than_on_standard_input():
    code = (
        "import sys; from oxynb.llms.local.worker import take_stdin\n"
        "jobs = take_stdin(); print(sys.stdin.buffer.read(), jobs.read())"
    )
    assert python(code, input=b"job") == "b'' b'job'"


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such limit.")
def test_a_script_may_open_more_files_than_macos_starts_it_with():
    code = (
        "from resource import *; from oxynb.base import threads\n"
        "setrlimit(RLIMIT_NOFILE, (256, 1000)); threads.loop(); print(getrlimit(RLIMIT_NOFILE))"
    )
    assert python(code) == "(1000, 1000)"
