"""What can go wrong with a bank that is on a server."""

import psycopg
import pytest

from oxynb import Bank, OxyError, OxyWarning
from tests.support.parts import calculator


def test_a_wrong_url_is_explained_without_its_password(postgres):
    for url, advice in [
        (postgres.url("nowhere"), "createdb"),
        (postgres.url("postgres").replace(postgres.password, "hunter2"), "the password"),
    ]:
        with pytest.raises(OxyError, match=advice) as caught:
            Bank(url).runs()
        shown = f"{caught.value} {Bank(url)!r} {Bank(url).location}"
        assert postgres.password not in shown and "hunter2" not in shown
    with pytest.raises(OxyError, match="%40") as caught:
        Bank("postgresql://me:p@ss@127.0.0.1/db")
    assert "p@ss" not in str(caught.value)


def test_a_run_returns_while_the_server_is_down_and_the_bank_recovers(postgres):
    bank = Bank(postgres.new_database())
    mas = calculator(bank=bank)
    mas.run("calc", "before")
    postgres.stop()
    try:
        with pytest.warns(OxyWarning, match="server is running"):
            assert mas.run("calc", "during", session="s").output == "5"
    finally:
        postgres.start()
    mas.run("calc", "after", session="s")
    assert [run.input for run in bank.runs()] == ["after", "before"]
    bank.close()


def test_it_leaves_the_other_tables_of_its_database_alone(postgres, monkeypatch):
    url = postgres.new_database()
    monkeypatch.setenv("OXYBANK_URL", url.replace("postgresql:", "postgres:"))
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE runs AS SELECT 7 AS miles")
        calculator(bank=(bank := Bank())).run("calc", "?")
        assert bank.prune(days=0) == 1
        assert connection.execute("SELECT * FROM runs").fetchall() == [(7,)]
    bank.close()
