"""What the views compute, with no browser."""

import subprocess
import xml.dom.minidom

import pytest

from oxynb import MAS, Agent, OpenAILLM, OxyError, Tool, ToolCall, Usage, Workflow, blame, graph
from oxynb.views import editors, reports
from oxynb.views.comparison import compare_runs
from oxynb.views.pages import VerdictService
from oxynb.views.requests import as_json
from scripts import typescript
from tests.support.model_server import ModelServer, whole
from tests.support.needs import ROOT, missing, program
from tests.support.parts import add, calculator

HOSTILE = ['a" -> "b', "<img src=x onerror=alert(1)>", "<<b>x</b>>", "a\\", "a:b", r"\N &amp; é"]


def texts(svg):
    found = xml.dom.minidom.parseString(svg).getElementsByTagName("text")
    return [element.firstChild.data for element in found if element.firstChild]


def test_a_models_card_says_which_model_it_is():
    with ModelServer() as server:
        server.responses.append(whole(content="Hello."))
        run = MAS(OpenAILLM("default", model="maker/tiny-7b", base_url=server.url)).run(
            "default", "Hi"
        )
    assert {"default", "tiny-7b"} <= set(texts(graph(run).svg()))
    assert "tiny-7b" in graph(run).dot


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_stays_text_in_graphviz(tmp_path, name):
    program("dot")
    mas = MAS(Workflow(name, lambda ctx, input: name))
    for drawn in (graph(mas), graph(mas.run(name))):
        svg = drawn.save(tmp_path / "graph.svg").read_text()
        assert name in texts(svg)
        assert (svg.count('class="node"'), svg.count('class="edge"')) == (1, 0)


def test_a_graph_is_saved_as_png_and_without_graphviz_as_svg(tmp_path, monkeypatch):
    program("dot")
    drawn = graph(calculator().run("calc", "?"))
    assert drawn.save(tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setenv("PATH", "")
    assert "add" in texts(drawn.save(tmp_path / "run.svg").read_text())
    with pytest.raises(OxyError, match="install graphviz"):
        drawn.save(tmp_path / "other.png")


def test_the_topology_has_each_component_once_with_cycles_and_gaps():
    mas = MAS(Agent("a", uses=["b", "add"]), Agent("b", uses=["a", "add", "later"]), Tool(add))
    dot = graph(mas).dot
    assert (dot.count("rounded"), dot.count("->")) == (5, 7)
    assert "not defined yet" in dot


def test_the_first_divergence_is_where_the_edit_was_made():
    mas = calculator()
    run = mas.run("calc", "?")
    assert compare_runs(run, mas.run("calc", "?")).divergence is None
    compared = compare_runs(run, mas.fork(run, "add", input={"a": 2, "b": 40}).wait(5))
    row = compared.rows[compared.divergence]
    assert row.cells[0].name == "add"
    assert [[text for differs, text in side if differs] for side in row.input] == [["3"], ["40"]]


def test_a_call_that_only_one_run_made_has_a_row_of_its_own():
    mas = calculator()
    run = mas.run("calc", "?")
    rows = compare_runs(run, mas.fork(run, "fake#1", output="no need").wait(5)).rows
    names = [[cell and cell.name for cell in row.cells] for row in rows]
    assert names == [["calc", "calc"], ["fake", "fake"], ["add", None], ["fake", None]]


@pytest.mark.parametrize(
    ("url", "cost"), [("https://api.openai.com/v1", 0.75), ("http://localhost/v1", None)]
)
def test_a_price_is_known_only_for_a_known_server(url, cost):
    run = calculator().run("calc", "?")
    node = run.nodes[1]
    node.model, node.server = "gpt-4o-mini", OpenAILLM("m", model="x", base_url=url).server
    node.usage = Usage(1_000_000, 1_000_000)
    costs = {row.name: row.cost for row in reports.totals(run)}
    assert costs == {"calc": cost, "fake": cost, "add": 0}


def test_an_untouched_editor_gives_back_its_value():
    arguments = {
        "id": 2**60 + 1,
        "ratio": 2.0,
        "text": "",
        "number": "007",
        "none": None,
        "list": [1],
    }
    mas = calculator(ToolCall("take", arguments), tools=[Tool(lambda **any: 1, name="take")])
    run = mas.run("calc", "?")

    def through_the_page(editor, node):
        return editors.value_of(as_json(editor), node)

    for node in run.nodes:
        editor = editors.for_input(node, mas[node.name])
        assert repr(through_the_page(editor, node)) == repr(node.input)
        assert repr(through_the_page(editors.for_output(node, None), node)) == repr(node.output)


@pytest.mark.parametrize("dropped", [2, 3])
def test_dropping_a_call_or_its_result_drops_both(dropped):
    node = calculator().run("calc", "?").nodes[-1]
    editor = as_json(editors.for_input(node, None))
    del editor["messages"][dropped]
    assert [m["role"] for m in editors.value_of(editor, node).messages] == ["system", "user"]


def test_the_typescript_types_are_those_of_the_python_code():
    assert typescript.FILE.read_text() == typescript.source(), "Run: python -m scripts.typescript"


def test_the_committed_bundles_are_what_the_sources_build_and_are_small(tmp_path):
    if not (ROOT / "js/node_modules").exists():
        missing("js/node_modules")
    build = [program("npm"), "run", "--silent", "build", "--", f"--outdir={tmp_path}"]
    subprocess.run(build, cwd=ROOT / "js", check=True)
    built = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    committed = {file.name: file.read_bytes() for file in (ROOT / "oxynb/views/static").iterdir()}
    assert [name for name in built | committed if built.get(name) != committed.get(name)] == []
    # Each widget sends one script and the style sheet to the page.
    assert max(map(len, built.values())) < 105_000 and len(built["widgets.css"]) < 35_000


def test_the_why_form_shows_the_search_that_a_cell_made_and_can_repeat_it():
    async def double(ctx, input):
        return 2 * await ctx.call("read", input)

    mas = MAS(Tool(lambda text: len(text), name="read"), Workflow("double", double, uses=["read"]))
    wrong, right = mas.run("double", "ab"), mas.run("double", "abc")
    service = VerdictService(blame(mas, wrong, expected="6", against=right, budget=20))
    choices = service.blame_choices(wrong.id)
    assert (choices.settings.against, choices.settings.budget) == (right.id, 20)
    assert [run.id for run in choices.runs] == [right.id]

    service.blame(wrong.id, as_json(choices.settings))
    again = service.whys[wrong.id]
    again.job.ended.result(30)
    assert again.verdict.node.name == "read"
