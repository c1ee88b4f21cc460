"""Every position of a key in a configuration, against every place where it could show."""

import base64
import contextlib
import logging
import os
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import pytest

from oxynb import (
    MAS,
    MCP,
    AnthropicLLM,
    Bank,
    Embedder,
    HttpTool,
    OpenAILLM,
    OxyError,
    RemoteAgent,
    Tool,
)
from oxynb.share import OTelExporter, export
from tests.support import mcp_server


class Quoting(BaseHTTPRequestHandler):
    """Refuses, and quotes what it was sent: as it came, and decoded."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        said = [self.path, unquote(self.path), body if "extra_" in body else ""]
        for name, value in self.headers.items():
            if name.lower() in ("authorization", "cookie", "x-shop", "api-key"):
                said += [value.partition("; ")[0].split()[-1]]
                if value.startswith("Basic "):
                    said += base64.b64decode(value[6:]).decode().split(":")
        self.send_response(401)
        self.end_headers()
        self.wfile.write(f"{self.server.preamble} {' '.join(said)}".encode())

    do_GET = do_POST

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Quoting) as started:
        started.url, started.preamble = f"http://127.0.0.1:{started.server_port}/v1", "bad login"
        threading.Thread(target=started.serve_forever, args=[0.01], daemon=True).start()
        yield started
        started.shutdown()


@pytest.fixture
def key():
    """A new one for each test, since a key stays masked once it is known."""
    return "Zq7x" + os.urandom(14).hex()


def basic(login):
    return base64.b64encode(login.encode()).decode()


def in_url(login="", query=""):
    return lambda url, key: ((url.replace("//", f"//{login}") + query).replace("KEY", key), None)


def in_header(name, value):
    return lambda url, key: (url, {name: value.replace("KEY", key)})


POSITIONS = {
    "any header": in_header("X-Shop", "KEY"),
    "spaces": in_header("api-key", " KEY "),
    "scheme": in_header("Authorization", "Token KEY"),
    "scheme in any header": in_header("X-Shop", "Bearer  KEY"),
    "basic": lambda url, key: (url, {"Authorization": f"Basic {basic(f'ann:{key}')}"}),
    "cookie": in_header("Cookie", "visit=KEY; theme=dark"),
    "user": in_url(login="KEY@"),
    "user with a dummy password": in_url(login="KEY:x@"),
    "password": in_url(login="ann:KEY@"),
    "encoded password": in_url(login="ann:KEY%2F%40@"),
    "query": in_url(query="?format=json&code=KEY"),
    "encoded query": in_url(query="?code=a%2fKEY%3D"),
    "query that gets encoded": in_url(query="?code=a+b/KEY=="),
}
COMPONENTS = {
    "openai": lambda url, h: OpenAILLM("x", model="m", base_url=url, headers=h, retries=0),
    "anthropic": lambda url, h: AnthropicLLM("x", model="m", base_url=url, headers=h, retries=0),
    "http": lambda url, h: HttpTool("x", url, headers=h, params={"n": int}),
    "mcp": lambda url, h: MCP("x", url=url, headers=h),
    "remote": lambda url, h: RemoteAgent("x", url, headers=h),
}


def everything_shown(make, folder, name="x", input="hi"):
    try:
        oxy = make()
    except OxyError as error:
        return {"error": "".join(traceback.format_exception(error))}
    bank = Bank(folder / "bank", embedder=False)
    with contextlib.closing(MAS(oxy, bank=bank)) as mas:
        run = mas.run(name, {"n": 1} if isinstance(oxy, HttpTool) else input)
        remarks = export(mas, folder / "app.py")
        shown = {
            "error": f"{run.error} {run.nodes[0].error and run.nodes[0].error.traceback}",
            "warnings": str(run.warnings),
            "card": oxy._repr_html_() + str(oxy.details()),
            "page": run.to_html(),
            "module": (folder / "app.py").read_text() + str(remarks),
        }
    bank.close()
    stored = b"".join(file.read_bytes() for file in bank.path.parent.iterdir())
    return shown | {"bank": stored.decode(errors="replace")}


def leaks(key, shown):
    logins = (f"{key}:", f"{key}:x", f"ann:{key}", f"ann:{key}/@")
    forms = (key[:12], key[-12:], *(basic(login)[8:24] for login in logins))
    return [place for place, text in shown.items() if any(form in text for form in forms)]


@pytest.mark.parametrize("position", POSITIONS)
@pytest.mark.parametrize("component", COMPONENTS)
def test_a_key_in_any_position_shows_nowhere(server, key, tmp_path, component, position):
    url, headers = POSITIONS[position](server.url, key)
    shown = everything_shown(lambda: COMPONENTS[component](url, headers), tmp_path)
    assert "127.0.0.1" in shown["error"] and leaks(key, shown) == []


@pytest.mark.parametrize("field", ["extra_headers", "extra_query"])
@pytest.mark.parametrize("in_body", [False, True])
def test_a_key_in_a_models_settings_shows_nowhere(server, key, tmp_path, field, in_body):
    settings = {field: {"X-Shop": key}}
    settings = {"extra_body": settings} if in_body else settings
    shown = everything_shown(
        lambda: OpenAILLM("x", model="m", base_url=server.url, retries=0, **settings), tmp_path
    )
    assert "[redacted]" in shown["error"] and leaks(key, shown) == []


def test_a_key_deep_in_a_models_settings_or_in_a_fragment_is_masked(key):
    OpenAILLM("x", model="m", auth={"token": key}, stop_token="<|endoftext|>")
    HttpTool("x", f"http://127.0.0.1:1/x#access_token={key[::-1]}")
    assert recorded(f"{key} {key[::-1]} <|endoftext|>") == "[redacted] [redacted] <|endoftext|>"


@pytest.mark.parametrize(("component", "cut"), [("http", 300), ("openai", 500)])
def test_shortening_an_error_leaves_no_half_of_a_key(server, key, monkeypatch, component, cut):
    for start in range(cut - 90, cut - 10, 10):
        monkeypatch.setattr(server, "preamble", "." * start)
        oxy = COMPONENTS[component](server.url, {"X-Shop": key})
        assert key[:8] not in MAS(oxy).run("x", {"n": 1} if component == "http" else "hi").error


@pytest.mark.parametrize(
    "given",
    [
        {"env": {"SHOP": "KEY"}},
        {"env": {"SHOP": "https://hooks.example.org/services/KEY"}},
        {"env": {"SHOP": "mysql://ann:KEY@db.example.org/shop"}},
        {"env": {"SHOP": '{"Authorization": "Token KEY", "Shop-Version": "2"}'}},
        {"words": ["--access-token", "KEY"]},
        {"words": ["--header", "Authorization: Token KEY"]},
        {"words": ["SHOP_PASSWORD=KEY"]},
    ],
    ids=str,
)
def test_a_key_given_to_an_mcp_process_is_masked_in_its_stderr(key, tmp_path, given):
    (script := tmp_path / "server.py").write_text(f"raise SystemExit('bad key {key}')")
    env = {name: value.replace("KEY", key) for name, value in given.get("env", {}).items()}
    words = [word.replace("KEY", key) for word in given.get("words", ())]
    with pytest.raises(OxyError, match=r"bad key \[redacted\]"):
        MCP("x", [sys.executable, script, *words], env=env)


def test_a_running_mcp_server_shows_its_keys_nowhere(key, tmp_path):
    command = ["env", f"SHOP_TOKEN={key[::-1]}", sys.executable, mcp_server.__file__, "stdio"]
    shown = everything_shown(lambda: MCP("x", command, env={"SHOP": key}), tmp_path, "x_add", key)
    assert "mcp_server.py" in shown["card"] and leaks(key, shown) + leaks(key[::-1], shown) == []


@pytest.mark.parametrize("position", [name for name in POSITIONS if "query" in name] + ["user"])
def test_an_embedders_url_is_masked(server, key, tmp_path, position):
    embedder = Embedder("m", base_url=POSITIONS[position](server.url, key)[0])
    with pytest.raises(OxyError, match="401") as failure:
        embedder.embed(["tea"])
    export(MAS(Tool(abs), bank=Bank(tmp_path, embedder=embedder)), tmp_path / "app.py")
    module = (tmp_path / "app.py").read_text()
    assert leaks(key, {"error": f"{failure.value} {embedder!r}", "module": module}) == []


def recorded(text):
    return MAS(Tool(lambda: text, name="get")).run("get").nodes[0].output


@pytest.mark.parametrize("position", POSITIONS)
def test_a_collectors_keys_are_masked_also_in_the_sdks_warnings(server, key, caplog, position):
    url, headers = POSITIONS[position](server.url, key)
    OTelExporter(url, headers=headers)
    said = f"{url} {headers}"
    sdk = logging.getLogger("opentelemetry.exporter.otlp.proto.http.trace_exporter")
    sdk.error("Failed to export to %s", said)
    assert "[redacted]" in caplog.text
    assert leaks(key, {"warning": caplog.text, "trace": recorded(said)}) == []


@pytest.mark.parametrize("url", ["ann:KEY@127.0.0.1/shop", "127.0.0.1/shop?user=ann&password=KEY"])
def test_a_banks_password_is_masked(key, url):
    Bank("postgresql://" + url.replace("KEY", quote(f"{key}/", "")))
    assert recorded(f"it is {key}/") == "it is [redacted]"


@pytest.mark.parametrize("kind", [OpenAILLM, AnthropicLLM, Embedder])
@pytest.mark.parametrize("shape", [str, str.upper, "k-{}".format, "shop_{}".format])
def test_a_key_given_as_api_key_env_is_refused_and_not_quoted(server, key, kind, shape):
    name = () if kind is Embedder else ("x",)
    with pytest.raises(OxyError, match="name of an environment variable") as failure:
        kind(*name, model="m", base_url=server.url, api_key_env=shape(key))
    assert shape(key) not in str(failure.value)


@pytest.mark.parametrize("name", ["MY_GPT4O_KEY", "openai_key", "SHOPKEY", "myApiKey"])
def test_the_name_of_a_variable_that_is_not_set_yet_is_accepted(server, name):
    model = OpenAILLM("x", model="m", base_url=server.url, api_key_env=name)
    assert f"{name} is not set" in MAS(model).run("x", "hi").error


def test_harmless_settings_stay_readable(tmp_path):
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/vnd.github+json",
        "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36",
        "anthropic-beta": "context-1m-2025-08-07",
        "HTTP-Referer": "https://example.org/course/lessons",
        "X-Title": "Customer Support Assistant",
        "From": "annabelle@example.org",
        "Cookie": "theme=solarized; zone=Europe/Amsterdam",
        "Authorization": "Bearer anything",
        "X-Auth-Method": "certificate",
    }
    query = {
        "api-version": "2024-10-21-preview",
        "format": "geojson",
        "hourly": "temperature_2m,precipitation",
        "at": "52.520008,13.404954",
        "since": "2024-10-21T08:30:00Z",
        "until": "1729500000",
        "author": "Shakespeare",
        "keywords": "machine learning",
        "sort_key": "created_at",
        "orderBy": "lastModified",
        "engine": "Qwen2.5-72B-Instruct",
        "place": "東京都千代田区丸の内",
        "token": "{page_token}",
    }
    pairs = "&".join(f"{name}={quote(value, '{}')}" for name, value in query.items())
    tool = HttpTool("x", url := f"https://example.org/{{city_name}}?{pairs}", headers=headers)
    env = {"DATA": f"{tmp_path}/a8f3k2l1x9", "NODE_ENV": "production", "KEY_FILE": "~/k7f3a9c1e5"}
    with pytest.raises(OxyError):
        MCP("x", [sys.executable, "-c", "", "--no-auth", "--verbose-output"], env=env)
    Bank("postgresql://student_2024a:postgres@127.0.0.1/shop?sslmode=verify-full")
    Bank("postgresql://classroom:classroom@127.0.0.1/shop")
    others = (
        "classroom",
        "student_2024a",
        "postgresql",
        "verify-full",
        "--verbose-output",
        "say anything",
    )
    del headers["Authorization"]
    texts = [*headers.values(), *query.values(), *env.values(), *others]
    assert recorded(texts) == texts
    assert url in tool.details()["request"]
