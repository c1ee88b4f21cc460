"""The magics in a real kernel. One kernel serves all, with its components removed between tests."""

import base64
import re
import subprocess
import sys
import xml.dom.minidom

import pytest
from jupyter_client.manager import start_new_kernel

from oxynb import Bank
from oxynb.magics import dispatch
from oxynb.magics.command import split

ADD = '%%oxy tool\ndef add(a: int, b: int) -> int:\n    """Add two numbers."""\n    return a + b'
ECHO = "%%oxy flow\nasync def echo(ctx, input):\n    return input"


class Shown:
    def __init__(self, messages):
        self.contents = [(m["msg_type"], m["content"]) for m in messages]
        self.error = "".join(
            "".join(c["traceback"]) for kind, c in self.contents if kind == "error"
        )
        self.printed = "".join(c["text"] for kind, c in self.contents if kind == "stream")
        self.bundles = [
            c["data"] for kind, c in self.contents if "display_data" in kind or "result" in kind
        ]
        self.text = self.bundles[-1]["text/plain"] if self.bundles else ""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def kernel(folder):
    manager, client = start_new_kernel(cwd=str(folder))

    def run(*cells, fails=False):
        for code in cells:
            messages = []
            client.execute_interactive(
                code, output_hook=messages.append, allow_stdin=False, timeout=100
            )
            shown = Shown(messages)
            assert bool(shown.error) == (fails and code is cells[-1]), shown.error
        return shown

    run("%load_ext oxynb", "import oxynb; mas = oxynb.current()")
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(kernel):
    kernel("for oxy in list(mas): mas.remove(oxy.name)")
    return kernel


def test_cells_may_come_in_any_order_and_replace_their_component(cell):
    card = cell("%%oxy agent calc --uses add\nYou do arithmetic.").bundles[0]["text/html"]
    assert "is not defined yet" in card
    assert "add(a: int, b: int) → int" in cell(ADD).text
    assert "**42**" in cell("%%oxy run calc -o run\nWhat is 17 + 25?", "run.output").text
    assert "**-8**" in cell(ADD.replace("+", "-"), "%oxy run calc What is 17 + 25?").text


def test_a_tool_stays_an_ordinary_function_and_may_use_a_class_from_a_cell(cell):
    source = """%%oxy tool
from pydantic import BaseModel
class Box(BaseModel):
    side: int
def _square(n): return n * n
def area(box: Box): return _square(box.side)"""
    cell(source, '%%oxy run area -o run\n{"box": {"side": "3"}}')
    assert cell("area(Box(side=2)), run.output, '_square' in mas").text == "(4, 9, False)"


@pytest.mark.parametrize(
    "text",
    [
        "{12}",
        "$HOME",
        '{"a": "b c", "d": [1, "]"]}',
        "it's",
        r"C:\new",
        "5 + -2?",
        "How are you?",
        'say "a b" #12',
    ],
)
def test_text_is_kept_as_typed(cell, text):
    for magic in (
        f"%oxy run echo {text} -o run",
        f"%oxy run echo {text}\nrun = mas.bank.runs(1)[0]",
        f"%%oxy run echo -o run\n{text}",
    ):
        assert cell(ECHO, magic, "print(run.output)").printed == f"{text}\n"
    assert cell(f"%%oxy agent a\n{text}", "print(mas['a'].prompt)").printed == f"{text}\n"


def test_words_are_split_as_a_person_would_expect():
    line = """a --break "add if a > 1" --set stop=["a b"] --description='x y' add#2 # a comment"""
    assert split(line) == [
        *("a", "--break", "add if a > 1", "--set", 'stop=["a b"]', "--description=x y", "add#2")
    ]


def test_input_passes_a_python_value(cell):
    cell(ECHO, "value = object()", "%oxy run echo --input value -o run")
    assert cell("run.output is value").text == "True"


@pytest.mark.parametrize(
    ("magic", "message"),
    [
        ("%oxy agnet calc", "Did you mean 'agent'"),
        ("%%oxy agent calc --use add\nHi", "Did you mean '--uses'"),
        ("%%oxy tool", "needs a body"),
        ("%%oxy tool\n\n", "needs a body"),
        ("%%oxy tool\nx = 1", "defines no function"),
        ("%%oxy tool\ndef f(:", "SyntaxError on line 2"),
        ("%%oxy tool\ndef f(x: Nope): ...", "'Nope' is not defined"),
        ("%%oxy flow\ndef f(): ...", "(ctx, input)"),
        ("%%oxy run ad\n1", "Did you mean 'add'"),
        ("%%oxy run default", "What should 'default' do"),
        ("%oxy run default hi --break ad", "Did you mean 'add'"),
        ("%oxy run add --input nothing", "no variable 'nothing'"),
        ("%oxy run add -o 1x", "cannot be a variable's name"),
        ("%%oxy run add\n{a: 1}", "not valid JSON"),
        ('%oxy run add "open', "quote is left open"),
        ("%oxy show ad", "Did you mean 'add'"),
        ("%oxy rm add ad", "Did you mean 'add'"),
        ("%oxy llm default", "Say which model"),
        ("%oxy llm m --model x --api-key sk-" + "a" * 30, "Did you mean '--api-key-env'"),
        ("%oxy llm m --model x --api-key-env sk-" + "a" * 30, "remove it from the cell"),
        ("%oxy llm m --model x --base-url localhost:1", "must start with http"),
        ("%oxy llm m --model x --retries many", "invalid int value"),
        ("%oxy run add a=1 b=2", "as JSON"),
        ("%oxy run --break add add", "name comes first"),
        ('%oxy run add {"a": 1, "b": 1} --break add if a > 3', "in quotes"),
        ("%%oxy tool\ndef f(ctx: Context): ...", "from oxynb import Context"),
        ("%oxy agent a --tools add", "Did you mean '--uses'"),
        ("%oxy flow f --pattern reflexion --worker add", "--critic (needed)"),
        ("%oxy llm m --model x --provider olama", "Did you mean 'ollama'"),
        ("%oxy tools files", "not what files takes"),
        ("%oxy tools files /no/such/folder", "no folder"),
        ("%oxy mcp m -- no-such-program", "did not start"),
        ("%%oxy aspect\ndef plain(call, proceed): ...", "async def"),
        ("%oxy fork nope", "no run 'nope'"),
        ("%oxy cache load missing.json", "no file missing.json"),
        ("%oxy graph --save x.jpg", "not as 'x.jpg'"),
    ],
)
def test_a_mistake_gets_one_short_message(cell, magic, message):
    error = cell(ADD, magic, fails=True).error
    assert message in error
    assert (len(error) < 300, "Traceback" in error, "a" * 30 in error) == (True, False, False)


def test_a_failed_run_points_at_the_users_own_line(cell):
    broken = "%%oxy tool\ndef half(n: int):\n    return n / 0"
    error = cell(broken, "%oxy run half 4 -o run", fails=True).error
    assert re.fullmatch(
        r"'half' failed: ZeroDivisionError: division by zero\n"
        r"  Cell In\[\d+\], line 3\n    return n / 0",
        error,
    )
    assert cell("run.status").text == "'failed'"


@pytest.mark.parametrize("name", dispatch.COMMANDS)
def test_each_subcommand_has_help(cell, name):
    explained = cell(f"%oxy help {name}").printed
    assert explained == cell(f"%oxy {name} --help").printed
    assert f"oxy {name}" in explained.partition("example:")[2]
    assert f"oxy {name} " in cell("%oxy help").printed


def test_the_guide_names_every_subcommand_on_one_screen(cell):
    guide = cell("%oxy").printed
    assert set(dispatch.COMMANDS) <= set(guide.split())
    assert len(guide.splitlines()) <= 24
    assert max(map(len, guide.splitlines())) <= 80


def test_text_on_the_line_may_follow_a_flag(cell):
    assert cell(ECHO, "%oxy run echo -o run two words", "run.output").text == "'two words'"


def test_ls_show_and_rm(cell):
    cell(ADD, "%%oxy agent calc --uses add --timeout 5\nDo <b>sums</b>.")
    assert [line.split()[0] for line in cell("%oxy ls").text.splitlines()] == [
        "agent",
        "llm",
        "tool",
    ]
    assert "Do &lt;b&gt;sums" in cell("%oxy show calc").bundles[0]["text/html"]
    assert cell("%oxy rm add").printed == "Removed add. Still used by calc.\n"
    cell("%oxy llm default --model m --set seed=1 --temperature 0.5")
    assert cell("mas['default'].settings").text == "{'temperature': 0.5, 'extra_body': {'seed': 1}}"
    assert cell("%oxy rm default", "mas['default'].practice").text == "True"


def test_runs_go_to_the_bank_beside_the_notebook_unless_told_not_to(cell, folder):
    cell(ECHO, "%oxy run echo kept", "%oxy run echo private --no-bank")
    assert Bank(folder / ".oxybank").runs(1)[0].input == "kept"
    assert "echo: kept" in cell("%oxy bank").text
    assert "kept" in cell("%oxy bank last").text


def test_a_print_in_a_tool_lands_in_the_running_cell(cell):
    tools = "%%oxy tool\ndef plain(): print('sync')\nasync def later(): print('async')"
    assert cell(tools, "%oxy run plain").printed == "sync\n"
    assert cell("%oxy run later").printed == "async\n"


def test_run_arun_and_nested_loops_work_in_a_kernel(cell):
    both = "mas.run('echo', 1).output, (await mas.arun('echo', 2)).output"
    assert cell(ECHO, both).text == "(1, 2)"
    cell("%oxy nest", "import asyncio")
    assert cell(f"asyncio.run(mas.arun('echo', 0)).output, {both}").text == "(0, 1, 2)"


def test_with_no_browser_a_pause_returns_the_cell_and_says_how_to_go_on(cell):
    shown = cell(ADD, '%oxy run add {"a": 1, "b": 2} --break add')
    assert "_run.resume()" in shown.printed
    assert "paused" in shown.text
    assert cell("_run.resume(output=9)", "_run.wait().output").text == "9"


def test_a_background_run_is_retried_after_its_tool_is_fixed_in_another_cell(cell):
    half = "%%oxy tool\ndef half(n: int):\n    return n / 0"
    cell(half, "%oxy run half 8 --break half:error --background -o run", "run.wait_for_pause(9)")
    assert cell(half.replace("0", "2"), "run.retry()", "run.wait().output").text == "4.0"


def test_fork_compare_and_cache(cell, folder):
    cell(ADD, "%%oxy agent calc --uses add\nSums.", "%oxy cache on")
    cell("%oxy run calc 1 + 2 -o run")
    assert "cached" in cell("%oxy run calc 1 + 2").text
    assert "**11**" in cell('%oxy fork run add --input {"a": 5, "b": 6} -o branch').text
    assert re.search(r"(?s)\*\*3\*\*.*\*\*11\*\*", cell("%oxy compare branch").text)
    cell("%oxy cache export class.json", "%oxy cache clear")
    assert "strict, and holds 3" in cell("%oxy cache load class.json --strict").printed
    assert "not in the cache" in cell("%oxy run calc 2 + 2", fails=True).error
    cell("%oxy cache off", "%oxy graph --run run --save run.dot")
    assert "n0 -> n1" in (folder / "run.dot").read_text()


def test_the_static_picture_is_an_output_of_its_own_and_text_stays_text_in_it(cell):
    hostile = "<img src=x onerror=alert(1)> ![a](http://localhost/a) \\x00\\ud800"
    shown = cell(ECHO, f"text = '{hostile}'", "%oxy run echo --input text")
    widget, picture = shown.bundles[0], shown.bundles[-1]
    assert "application/vnd.jupyter.widget-view+json" in widget
    assert "image/svg+xml" not in widget
    (embedded,) = re.findall(r'<img [^>]*src="([^"]*)"', picture["text/html"])
    for svg in (picture["image/svg+xml"], base64.b64decode(embedded.partition(",")[2])):
        texts = xml.dom.minidom.parseString(svg).getElementsByTagName("text")
        assert any(t.firstChild and t.firstChild.data.startswith("<img src=x") for t in texts)


def test_a_cell_run_200_times_leaves_one_widget_and_one_run(cell):
    count = """
import gc, ipywidgets; gc.collect()
print(len(ipywidgets.widgets.widget._instances))
print(sum(type(each) is oxynb.Run for each in gc.get_objects()))"""
    before = cell(ECHO, "%oxy run echo again", count).printed.split()
    after = cell(*["%oxy run echo again"] * 200, count).printed.split()
    assert after[0] == before[0]
    assert int(after[1]) <= int(before[1]) + 2


def test_patterns_sets_mounts_and_models_are_defined_from_magics(cell):
    cell(ECHO, "%oxy tools maths", "%oxy flow each --pattern map --uses calculate --max-items 5")
    assert cell("%%oxy run each -o run\n1 + 1\n2 ^ 3", "run.output").text == "[2, 8]"
    cell("inner = oxynb.MAS(mas['echo'])", "%oxy mount other inner echo")
    assert cell("%oxy run other hi -o run", "run.output").text == "'hi'"
    cell("turns = [OSError()]", "%oxy llm first --turns turns", "%oxy llm --fallback first second")
    cell(
        "%%oxy llm second\ndef script(messages, tools): return 'b'", "%oxy agent pick --choices a b"
    )
    assert cell("%oxy run pick go -o run", "run.output").text == "'b'"
    assert "GET http://" in cell("%oxy http t http://127.0.0.1:1/{id} --params n:int?").text


def test_an_aspect_wraps_chosen_components_and_is_replaced_and_removed_by_name(cell):
    loud = "%%oxy aspect --on echo\nasync def loud(call, proceed): return await proceed() + '!'"
    cell(ECHO, ADD, loud, loud)
    assert (
        cell("mas.run('echo', 'a').output, mas.run('add', {'a': 1, 'b': 1}).output").text
        == "('a!', 2)"
    )
    cell("%oxy flow thrice --pattern sequence --uses echo echo echo")
    cell("%%oxy aspect --on thrice\noxynb.Budget(calls=3)")
    assert "aspect budget  on thrice" in cell("%oxy ls").printed
    assert "3 calls was used up" in cell("%oxy run thrice a", fails=True).error
    assert cell("%oxy rm loud budget", "mas.run('thrice', 'a').output").text == "'a'"


def test_a_second_guard_from_another_cell_does_not_replace_the_first(cell):
    first, second = (f"%%oxy aspect\noxynb.Guardrail({side}=bool)" for side in ("input", "output"))
    assert "in place of the earlier one" in cell(first, second, first).printed
    assert cell("%oxy rm guardrail guardrail2", "mas.aspects").text == "[]"


def test_with_no_kernel_a_run_is_shown_as_text(tmp_path):
    cells = [
        "%load_ext oxynb",
        ADD,
        "%%oxy agent calc --uses add",
        "%oxy run calc 1 + 2",
        "%oxy bank",
    ]
    code = f"for cell in {cells!r}: get_ipython().run_cell(cell).raise_error()"
    command = [sys.executable, "-m", "IPython", "--ipython-dir", tmp_path, "-c", code]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "  add  done  3\n" in printed
    assert "calc: 1 + 2  (practice model)" in printed
