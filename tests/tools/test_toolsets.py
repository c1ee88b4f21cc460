import json
import os
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pandas as pd
import psutil
import pytest

from oxynb import MAS, Agent, HttpTool, Image, OxyError, Tool, toolsets
from tests.support.parts import PNG, add, until


def caller(component):
    mas = MAS(component)
    return lambda tool, /, **arguments: mas.run(tool, arguments, approver=lambda node: True)


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "root"
    (root / "sub").mkdir(parents=True)
    (tmp_path / "root-secret.txt").write_text("secret")
    (root / "link").symlink_to(tmp_path / "root-secret.txt")
    (root / "out").symlink_to(tmp_path)
    (root / "dangling").symlink_to(tmp_path / "new.txt")
    return root


def test_files_are_written_listed_moved_and_deleted(folder):
    call = caller(toolsets.files(folder))
    call("write_file", path="new/a.txt", content="é")
    call("write_file", path="b.txt", content="b")
    assert "exists already" in call("move_file", path="b.txt", to="new/a.txt").error
    call("move_file", path="new/a.txt", to="sub")
    assert call("list_files", folder="sub").output == ["a.txt"]
    assert call("read_file", path="sub/../sub/a.txt").output == "é"
    call("delete_file", path="sub/a.txt")
    assert (
        call("read_file", path="sub/a.txt").error.message
        == "'sub/a.txt': No such file or directory"
    )
    call("delete_file", path="link")
    assert ((folder / "link").exists(), (folder.parent / "root-secret.txt").exists()) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    "path", ["../root-secret.txt", "out/root-secret.txt", "link", "dangling", "ABSOLUTE"]
)
def test_no_path_leads_out_of_the_folder(folder, path):
    path = str(folder.parent / "root-secret.txt") if path == "ABSOLUTE" else path
    call = caller(toolsets.files(folder))
    (folder / "mine").touch()
    runs = [
        call("read_file", path=path),
        call("write_file", path=path, content="x"),
        call("move_file", path="mine", to=path),
        call("list_files", folder=path),
        *([] if path in ("link", "dangling") else [call("delete_file", path=path)]),
    ]
    assert {run.nodes[0].status for run in runs} == {"denied"}
    assert sorted(os.listdir(folder.parent)) == ["root", "root-secret.txt"]  # noqa: PTH208
    assert (folder.parent / "root-secret.txt").read_text() == "secret"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(folder, encoding):
    (folder / "a.txt").write_bytes("A café costs €5.\r\nnext".encode(encoding))
    read = caller(toolsets.files(folder))("read_file", path="a.txt")
    assert read.output == "A café costs €5.\nnext"


def test_long_files_pictures_and_what_is_not_a_file(folder):
    call = caller(toolsets.files(folder))
    (folder / "long").write_text("x" * 16_000 + "end")
    (folder / "p.png").write_bytes(PNG)
    os.mkfifo(folder / "pipe")
    assert call("read_file", path="long").output.endswith("read on with start=16000]")
    assert call("read_file", path="long", start=16_000).output == "end"
    assert call("read_file", path="p.png").output == Image(PNG)
    assert "not a file" in call("read_file", path="pipe").error


def test_what_writes_or_runs_code_asks_first(folder):
    sets = [toolsets.files(folder), toolsets.shell(), toolsets.python(), toolsets.time()]
    asking = {member.name for group in sets for member in group.members if member.confirm}
    assert asking == {"write_file", "move_file", "delete_file", "run_shell", "run_python"}


def test_a_set_never_replaces_a_tool_but_can_be_renamed(folder):
    mas = MAS(toolsets.files(folder), Agent("a", uses=["files"]))
    with pytest.raises(OxyError, match="name is taken"):
        mas.add(Tool(add, name="delete_file"))
    mas.add(toolsets.files(folder / "sub", name="inbox"))
    assert mas.run("inbox_list_files").output == []
    assert mas.run("a", "List the files").node("list_files").status == "done"
    mas.remove("inbox")
    assert "inbox_list_files" not in mas


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("2 * (3 + 4)", 14),
        ("2^3 × sqrt(4) − 1", 15),
        ("round(pi, 2)", 3.14),
        ("9**9**9", "too large"),
        ("factorial(10**6)", "too large"),
        ("1e308 * 10", "too large"),
        ("__import__('os').getpid()", "not arithmetic"),
        ("(1).real", "not arithmetic"),
        ("'a' * 9", "not arithmetic"),
        ("1 +", "not an expression"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_maths(expression, result):
    run = caller(toolsets.maths())("calculate", expression=expression)
    assert result in run.error if isinstance(result, str) else run.output == result


def test_time_and_text():
    time, text = caller(toolsets.time()), caller(toolsets.text())
    converted = time("convert_timezone", moment="2030-07-01T12:00", source="UTC", target="new york")
    assert converted.output == "Monday 2030-07-01 08:00:00-04:00 (America/New_York)"
    assert time("shift_date", date="2028-02-28", days=1).output == "Tuesday 2028-02-29"
    assert time("date_difference", start="2030-01-01", end="2030-02-01").output == 31
    assert "Europe/Paris" in time("current_time", timezone="Europe/Pariss").error
    assert text("count_text", text="a b\nc").output == {"characters": 5, "words": 3, "lines": 2}
    assert text("find_text", text="a\nB.", phrase="b.").output == ["2: B."]
    assert text("replace_text", text="a.a", old=".", new="-").output == "a-a"


@pytest.fixture
def database(tmp_path):
    connection = sqlite3.connect(tmp_path / "shop #1.db")
    connection.executescript("CREATE TABLE items (name); INSERT INTO items VALUES ('tea');")
    connection.executescript("CREATE VIRTUAL TABLE f USING fts5(x); INSERT INTO f VALUES ('hi');")
    connection.close()
    return tmp_path / "shop #1.db"


def test_sql_reads_within_bounds(database):
    call = caller(toolsets.sql(database, seconds=0.5))
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    assert "CREATE TABLE items (name)" in call("list_tables").output
    assert call("run_sql", query="SELECT x FROM f WHERE f MATCH 'hi'").output["rows"] == [["hi"]]
    assert call("run_sql", query="SELECT * FROM items").output == {
        "columns": ["name"],
        "rows": [["tea"]],
    }
    assert call("run_sql", query="SELECT value FROM json_each('[1]')").output["rows"] == [[1]]
    assert len(call("run_sql", query=endless.format("i")).output["rows"]) == 200
    assert "took over 0.5 s" in call("run_sql", query=endless.format("count(*)")).error


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM items",
        "SELECT 1; DROP TABLE items",
        "ATTACH '{}/other.db' AS other",
        "VACUUM INTO '{}/copy.db'",
        "PRAGMA user_version = 5",
        "UPDATE sqlite_master SET sql = ''",
    ],
)
def test_sql_changes_nothing(database, query):
    before = database.read_bytes()
    assert caller(toolsets.sql(database))("run_sql", query=query.format(database.parent)).error
    assert (database.read_bytes(), list(database.parent.iterdir())) == (before, [database])


def test_the_shell_sees_no_key_and_a_timeout_ends_all_that_it_started(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "canary")
    call = caller(toolsets.shell(tmp_path, timeout=2))
    assert call("run_shell", command="echo a$SHOP_API_KEY; exit 3").output == {
        "exit_code": 3,
        "output": "a\n",
    }
    assert "timed out" in call("run_shell", command="sleep 60 & echo $! > pid; wait").error
    pid = int((tmp_path / "pid").read_text())
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")


def test_python_shares_the_namespace_and_summarises_frames():
    namespace = {"sales": pd.DataFrame({"n": range(10_000)})}
    call = caller(toolsets.python(namespace))
    assert (
        call("run_python", code="total = int(sales.n.sum())\nprint('hi')\ntotal").output
        == "hi\n49995000"
    )
    summary = call("run_python", code="sales").output
    assert summary.startswith("DataFrame of 10,000 rows and 1 columns: n (int64)")
    assert (len(summary) < 200, namespace["total"]) == (True, 49995000)
    assert call("list_frames").output == f"sales: {summary}"


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        kind, body = "application/json", json.dumps([self.path, sent, self.headers["X-Key"]])
        if self.path == "/page":
            kind, body = "text/html", "<script>no()</script><h1>Tea</h1><p>Hot <b>&amp;</b>\nwet"
        redirect = self.path.partition("/go?")[2]
        self.send_response(302 if redirect else 404 if self.path == "/gone" else 200)
        self.send_header("Location", unquote(redirect))
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def sites():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Site) for _ in range(2)]
    for server in servers:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_web_tool_reads_listed_hosts_only_redirects_included(sites):
    listed, other = sites
    call = caller(toolsets.web([listed.host]))
    assert call("fetch_page", url=f"http://{listed.host}/go?/page").output == "Tea\nHot & wet"
    assert "answered 404" in call("fetch_page", url=f"http://{listed.host}/gone").error
    for url in (
        f"http://{other.host}/page",
        f"http://{listed.host}@{other.host}/page",
        f"http://{listed.host}/go?http://{other.host}/page",
        f"http://{listed.host}/go?//{other.host}/page",
        f"file://{listed.host}/page",
    ):
        assert call("fetch_page", url=url).nodes[0].status == "denied"
    assert other.seen == []


def test_an_http_endpoint_as_a_tool(sites):
    url = f"http://{sites[0].host}/items/{{id}}?v=1"
    params = {"from": int, "note": str | None}
    get = caller(HttpTool("t", url, params=params, headers={"X-Key": "canary-header"}))
    run = get("t", id="../a?b", **{"from": "2"})
    assert run.output == ["/items/..%2Fa%3Fb?v=1&from=2", "", "canary-header"]
    assert run.nodes[0].output[2] == "[redacted]"
    assert "cannot be '..'" in get("t", id="..", **{"from": 1}).error
    typed = HttpTool("t", url, params={"arguments": int}).parameters["properties"]
    assert typed["arguments"] == {"type": "integer"}
    post = HttpTool("t", url, method="post", params={"n": int})
    assert (post.confirm, json.loads(caller(post)("t", id="x", n=1).output[1])) == (True, {"n": 1})
