import json
import xml.dom.minidom

import pytest

from oxynb import MAS, Bank, Examples, FunctionLLM, OxyError, OxyWarning, evaluate, graph
from oxynb.flows.hierarchy import hierarchy
from oxynb.views.graph import outline

LINES = [
    "Pets",
    "Pets > Dogs > Dog Food",
    "Pets > Dogs > Toys",
    "Pets > Cats > Cat Food",
    "Pets > Cats > Toys",
    "Food, Beverages & Tobacco > Café Crème",
    'Screens > Over 50" > Size >80',
]
TEXT = "\n".join(LINES)


def names(source):
    return [agent.name for agent in hierarchy(source)]


def saying(*replies):
    """A model that gives these in turn, and the requests that it got."""
    left, heard = list(replies), []

    def script(messages, tools, request):
        heard.append(request)
        return left.pop(0)

    return FunctionLLM("default", script), heard


@pytest.mark.parametrize(
    ("item", "path"),
    [
        ("a bag of food for my dog", "Pets > Dogs > Dog Food"),
        ("cat toy", "Pets > Cats > Toys"),
        ("dog toys", "Pets > Dogs > Toys"),
        ("something for a pet", "Pets"),
        ("café", "Food, Beverages & Tobacco > Café Crème"),
    ],
)
def test_the_practice_model_routes_by_the_words_of_the_names_below(item, path):
    assert MAS(*hierarchy(LINES)).run("taxonomy", item).output == path


def test_a_guess_by_the_practice_model_says_so():
    assert "guess" in MAS(*hierarchy(LINES)).run("taxonomy", "xyzzy").nodes[0].notes[0]


def test_each_level_offers_its_own_choices_and_a_lone_one_costs_no_call():
    model, heard = saying('{"value": "Pets"}', "**cats**.", "Pets > Cats > Toys", "Screens")
    mas = MAS(model, *hierarchy(LINES, "shop"))
    assert mas.run("shop", "a mouse on a string").output == "Pets > Cats > Toys"
    offered = [list(each.output_schema["properties"]["value"]["enum"]) for each in heard[1:]]
    assert offered == [["Dogs", "Cats", "none of these"], ["Cat Food", "Toys"]]
    assert mas.run("shop", "a television").output == LINES[-1]


def test_a_model_that_names_no_choice_is_asked_again_and_then_fails():
    mas = MAS(saying("Hm.", "Screens", "No.", "No.", "No.")[0], *hierarchy(LINES))
    assert mas.run("taxonomy", "a television").output == LINES[-1]
    assert "none of its choices in 3 attempts" in mas.run("taxonomy", "a stone").error


def test_a_fork_sends_the_item_down_another_branch():
    mas = MAS(*hierarchy(LINES))
    run = mas.run("taxonomy", "dog food")
    assert mas.fork(run, "default#2", output="Cats").wait(5).output == "Pets > Cats > Cat Food"


def test_hierarchies_do_not_collide_with_each_other_or_with_a_model():
    mas = MAS(*hierarchy(["default > one", "two"], "one"), *hierarchy(["default > two"], "two"))
    assert mas.run("one", "default").output == "default > one"
    assert mas.run("two", "default").output == "default > two"


def test_each_level_sees_the_examples_that_lie_under_it(tmp_path):
    pairs = [("dry kibble", LINES[1]), ("kibble for kittens", LINES[3]), ("espresso", LINES[5])]
    bank = Bank(tmp_path)
    data = bank.import_dataset("known", [{"input": a, "expected": b} for a, b in pairs])
    model, heard = saying("Pets", "Dogs", "Dog Food")
    agents = hierarchy(LINES, examples=Examples(data, k=2))
    MAS(model, *agents).run("taxonomy", "dry kibble, 5 kg")
    shown = [[json.loads(m["content"])["value"] for m in r.messages[2:-1:2]] for r in heard]
    assert shown == [["Pets", "Pets"], ["Cats", "Dogs"], ["Dog Food"]]
    practice = MAS(*agents, bank=bank)
    assert practice.run("taxonomy", "dry kibble").output == LINES[1]
    assert evaluate(practice, "taxonomy", data[:1], progress=False).score == 0  # it is held out

    leaves = bank.import_dataset("leaves", [{"input": "kibble", "expected": "Dog Food"}])
    with pytest.warns(OxyWarning, match="left out: its answer 'Dog Food' is not one of the paths"):
        run = MAS(*hierarchy(LINES, examples=Examples(leaves))).run("taxonomy", "kibble")
    assert run.status == "done"


@pytest.mark.parametrize(
    "content",
    [
        f"# Version: 1\n\n{TEXT}\n\n{TEXT}\n".encode(),
        TEXT.replace("\n", " \r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("é", "e\u0301").replace(" > ", "\xa0>\t").encode(),
        TEXT.replace("Pets > Dogs > Toys", "Pets>Dogs >Toys").encode(),
        "\n".join(f"{number} - {line}" for number, line in enumerate(LINES)).encode(),
        "\n".join('"{}",,'.format(line.replace('"', '""')) for line in LINES).encode(),
    ],
    ids=["comments", "windows", "utf-16", "cp1252", "pasted", "typed", "ids", "spreadsheet"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    (file := tmp_path / "taxonomy.txt").write_bytes(content)
    assert names(file) == names(LINES)


def test_separators_need_no_spaces_and_a_number_in_a_name_stays():
    assert names(["A>B"]) == names(["A > B"])
    assert names(["1 - Toys > Cars", "1 - Toys > Dolls"])[1] == "taxonomy > 1 - Toys"


@pytest.mark.parametrize("form", ["{} - ", "{} \u2013 ", "{}: ", "{}|", "{}. ", "gid://shop/{} : "])
def test_ids_go_even_under_a_header_or_if_one_is_missing(form):
    paths = ["Pets", "Pets > Dogs", "3D Art"]
    numbered = [form.format(number) + path for number, path in enumerate(paths)]
    for lines in (numbered, ["Category ID - path", *numbered], ["Pets", *numbered[1:]]):
        assert names(lines) == names(paths)


def test_a_numbered_list_keeps_its_numbers():
    scale = ["1. Poor", "2. Fair", "3. Good > Very"]
    assert names(scale)[1:4] == [f"taxonomy > {name}" for name in ("1. Poor", "2. Fair", "3. Good")]


def test_ranges_are_no_ids_and_arrows_separate_levels():
    assert names(["0 - 2 years > Toys", "3 - 5 years > Toys"])[1] == "taxonomy > 0 - 2 years"
    assert names(["A -> B", "A \u2192 C"]) == names(["A > B", "A > C"])
    assert names(["Cables > USB -> HDMI"])[-1] == "taxonomy > Cables > USB -> HDMI"


@pytest.mark.parametrize(
    ("lines", "told"),
    [(["1 A", "2 A > B", "3 A > C"], "If they are ids"), (["A", "  B"], "indents .* not read")],
)
def test_a_form_that_may_be_misread_gets_a_warning(lines, told):
    with pytest.warns(OxyWarning, match=told):
        hierarchy(lines)


@pytest.mark.parametrize(
    ("source", "told"),
    [
        (["# only this"], "no category"),
        (["A > B", "A > > C"], "Line 2 .* no name"),
        (["A", 7], "Line 2 .* not text"),
        (None, "a file's path or a list"),
        ("A > B\nA > C", "Give lines as a list"),
        ("missing.txt", "There is no file"),
        (".", "Cannot read"),
        (["id,path", "1,A > B", "2,A > C"], "several columns"),
        (["A\tB\tC", "A\tB\tD"], "several columns"),
        ([" > ".join("A" * 21)], "21 levels"),
        (["A" * 2_001], "over 2,000 characters"),
        (map(str, range(10**9)), "over 100,000 categories"),
    ],
)
def test_a_bad_taxonomy_is_refused_with_the_cause(source, told):
    with pytest.raises(OxyError, match=told):
        hierarchy(source)


def test_a_large_picture_keeps_to_the_upper_levels_and_names_stay_text():
    lines = [f'<i>a</i> & "{n % 5}" > Kind {n}' for n in range(200)]
    drawn = outline(graph(MAS(*hierarchy(lines))))
    texts = xml.dom.minidom.parseString(drawn.svg()).getElementsByTagName("text")
    shown = [text.firstChild.data for text in texts if text.firstChild]
    assert {'<i>a</i> & "4"', "… and 200 more"} <= set(shown)
