"""What can go wrong with a bank that is a file."""

import sqlite3
import time
from types import SimpleNamespace

import pytest

from oxynb import Bank, OxyError, OxyWarning
from tests.support.parts import calculator, until


def sql(bank, statement):
    connection = sqlite3.connect(bank.path)
    with connection:
        rows = connection.execute(statement).fetchall()
    connection.close()
    return rows


def test_a_plain_mas_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calculator().run("calc", "?")
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_holds_other_files_is_not_hidden_from_git(tmp_path):
    (tmp_path / "notes.txt").touch()
    Bank(tmp_path).runs()
    assert not (tmp_path / ".gitignore").exists()


def corrupt(bank):
    bank.path.write_bytes(b"this is no database" * 100)


def newer(bank):
    sql(bank, "UPDATE oxybank_version SET version_num = '9999'")


def foreign(bank):
    bank.path.unlink()
    sql(bank, "CREATE TABLE mine (x)")


@pytest.mark.parametrize(
    ("spoil", "message"), [(corrupt, "damaged"), (newer, "newer release"), (foreign, "not a bank")]
)
def test_a_bank_that_cannot_be_used_warns_and_is_left_as_it_is(tmp_path, spoil, message):
    bank = Bank(tmp_path)
    bank.runs()
    bank.close()
    spoil(bank)
    before = bank.path.read_bytes()
    with pytest.warns(OxyWarning, match=message):
        assert calculator(bank=Bank(tmp_path)).run("calc", "?").output == "5"
    with pytest.raises(OxyError, match=message):
        Bank(tmp_path).runs()
    assert bank.path.read_bytes() == before


def test_a_run_is_stored_whole_once_the_bank_works_again(tmp_path):
    bank = Bank(tmp_path)
    corrupt(bank)
    with pytest.warns(OxyWarning):
        run = calculator(bank=bank).start("calc", "?", breakpoints=["add"])
        run.wait_for_pause(5)
        until(lambda: run.warnings)
        time.sleep(0.1)
    bank.path.unlink()
    run.resume()
    assert bank.load(run.wait(20).id).nodes[1].input == run.nodes[1].input


@pytest.mark.parametrize(("system", "journal"), [("nfs4", "delete"), ("ext4", "wal")])
def test_wal_is_not_used_on_a_network_file_system(tmp_path, monkeypatch, system, journal):
    mounts = [("/", "ext4"), (str(tmp_path.resolve()), system)]
    listed = [SimpleNamespace(mountpoint=place, fstype=kind, opts="") for place, kind in mounts]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: listed)
    bank = Bank(tmp_path)
    calculator(bank=bank).run("calc", "?")
    assert sql(bank, "PRAGMA journal_mode") == [(journal,)]


def test_a_new_folder_is_hidden_from_git(tmp_path):
    Bank(tmp_path / "new" / "bank").runs()
    assert (tmp_path / "new/bank/.gitignore").read_text() == "*\n"


def test_a_bank_is_named_by_a_url_a_file_or_the_environment(tmp_path, monkeypatch):
    run = calculator(bank=Bank(f"sqlite:///{tmp_path}/b.db")).run("calc", "?")
    monkeypatch.setenv("OXYBANK_URL", str(tmp_path / "b.db"))
    assert Bank(tmp_path / "b.db").runs()[0].id == Bank().runs()[0].id == run.id
    with pytest.raises(OxyError, match="not mysql://"):
        Bank("mysql://me:secret@host/db")
