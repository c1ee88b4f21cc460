import subprocess
import sys

import pytest

from oxynb import Bank
from oxynb.cli.main import main
from tests.support.parts import calculator


def test_each_action(bank, place, tmp_path, monkeypatch, capsys):
    def oxynb(*words, status=0):
        assert main(["bank", *words]) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OXYBANK_URL", place)
    run = calculator(bank=bank).run("calc", "pelican \x1b[2J")
    bank.annotate(run, score=1, author="first")
    assert run.id[:8] in (listing := oxynb("ls", "--text", "pelican")) and "\x1b" not in listing
    assert oxynb("ls", "--status", "failed") == ""
    assert '  add({"a": 2, "b": 3})  done  5\n' in (shown := oxynb("show", "last"))
    assert "first: score 1.0" in shown
    (tmp_path / "t.csv").write_text("q;a\n007;NA\n")
    assert (
        oxynb("import", "quiz", "t.csv", "--input", "q", "--expected", "a")
        == "quiz@1 holds 1 items.\n"
    )
    assert "The columns found: 'q', 'a'" in oxynb("import", "quiz", "t.csv", status=2)
    assert "Wrote 1 row to" in oxynb("export", "out.jsonl", "--format", "kto")
    assert "Wrote 1 run to" in oxynb("export", "copy.sqlite")
    merged = oxynb("merge", "t.csv", "copy.sqlite", "--bank", "teacher", status=2)
    assert "t.csv: not merged" in merged and "copy.sqlite: 1 new runs" in merged
    assert Bank("teacher").dataset("quiz")[0].input == "007"
    assert oxynb("prune", "--days", "0", "--annotated") == "Deleted 1 runs.\n"
    assert "is sound, and holds 0 runs" in oxynb("check")


@pytest.mark.parametrize("words", [["ls"], ["check"]])
def test_looking_for_a_bank_makes_none(tmp_path, words):
    command = [sys.executable, "-m", "oxynb", "bank", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "There is no bank at" in done.stderr
