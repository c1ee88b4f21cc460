"""What can go wrong with a bank that is on a server."""

import contextlib
import socket
import threading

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
    assert [run.input for run in bank.runs()] == ["after", "during", "before"]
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


class Relay:
    """Passes bytes to the server while `flowing` is set. Either way, TCP stays alive."""

    def __init__(self, port):
        self.flowing, self.stop_at = threading.Event(), None
        self.flowing.set()
        self.server = socket.create_server(("127.0.0.1", 0))
        self.port = self.server.getsockname()[1]
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                ends = self.server.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, target):
        with target, contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.stop_at and self.stop_at in data:
                    self.stop_at = None
                    self.flowing.clear()
                self.flowing.wait()
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("stop_at", [None, b"FROM scopes", b"INSERT INTO scopes"])
def test_a_run_returns_while_the_link_is_silent_and_is_saved_once_it_is_back(
    postgres, monkeypatch, stop_at
):
    monkeypatch.setattr("oxynb.store.postgres.CONNECT_SECONDS", 2)
    monkeypatch.setattr("oxynb.store.postgres.STATEMENT_SECONDS", 2)
    relay, url = Relay(postgres.port), postgres.new_database()
    with relay.server:
        bank = Bank(url.replace(f":{postgres.port}/", f":{relay.port}/"))
        mas = calculator(bank=bank)
        mas.run("calc", "before", session="s")
        relay.stop_at = stop_at
        if stop_at is None:
            relay.flowing.clear()
        with pytest.warns(OxyWarning) as told:
            assert mas.run("calc", "during", session="s").output == "5"
        assert any("can be reached" in str(each.message) for each in told)
        relay.flowing.set()
        assert len(mas.run("calc", "after", session="s").nodes[1].input.messages) == 10
        assert [run.input for run in bank.runs(status="done")] == ["after", "during", "before"]
        bank.close()
