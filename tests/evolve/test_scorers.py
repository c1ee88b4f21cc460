import json

import pytest
from pydantic import BaseModel

from oxynb import MAS, FunctionLLM, OxyError, OxyWarning, Tool, ToolCall, evaluate, scorers
from oxynb.evolve.statistics import interval, p_value
from tests.support.parts import calculator


class Pair(BaseModel):
    a: int
    b: str


def score(scorer, output, expected, *parts):
    mas = MAS(Tool(lambda text: output, name="t"), *parts)
    return evaluate(mas, "t", [("?", expected)], scorer=scorer).score


@pytest.mark.parametrize(
    ("scorer", "output", "expected", "result"),
    [
        ("exact", " cards\n", "cards", 1),
        ("exact", "Cards", "cards", 0),
        ("exact", "7", "007", 0),
        ("exact", 5.0, "5", 1),
        ("exact", True, "true", 1),
        ("exact", Pair(a=1, b="x"), '{"b": "x", "a": 1}', 1),
        ("contains", "It is **Paris**.", "paris", 1),
        ("contains", "It is 142.", "42", 0),
        ("contains", "首都是北京。", "北京", 1),
        ("numeric", "17 + 25 gives **42**.", "42", 1),
        ("numeric", "It costs $1,200.50", "1200.5", 1),
        ("exact", True, "TRUE", 1),
        ("exact", "False", "FALSE", 1),
        ("exact", False, "TRUE", 0),
        ("exact", 0.5, "0,5", 1),
        ("exact", 7, "007", 0),
        ("exact", 0.5, "50%", 1),
        ("numeric", "It is 5.", "0,5", 0),
        ("numeric", "Es sind 0,5.", "0.5", 1),
        ("numeric", "0,125", "0.125", 1),
        ("numeric", "1.234,5 €", "1,234.5", 1),
        ("numeric", "1 234,5", "1'234.5", 1),
        ("numeric", "1.234.567", "12,34,567", 1),
        ("numeric", "They are 1,2,3", "3", 1),
        ("numeric", "答案是-٣٫٥", "-3.5", 1),
        ("numeric", "0.125", "12.5%", 1),
        ("numeric", "12,5 %", "0.125", 1),
        ("numeric", "0.5%", "50%", 0),
        ("numeric", "是42【1】\n\nSources: [1] faq", "42", 1),
        ("numeric", "from 3-5", "5", 1),
        ("numeric", "It is -5", "5", 0),
        ("numeric", "No idea.", "0", 0),
        (scorers.numeric(0.01), "3.14", "3.1416", 1),
        ("regex", "Order A-12", r"A-\d+$", 1),
        (scorers.regex(r"Answer: (\w+)"), "Answer: b", "a", 0),
        ("json", '```json\n{"a": 1, "b": "y"}\n```', {"a": 1, "b": "x"}, 0.5),
        (scorers.json_fields("a"), Pair(a=1, b="y"), {"a": 1, "b": "x"}, 1),
        ("json", "not JSON", {"a": 1}, 0),
        ("gaia", "Let me see. FINAL ANSWER: $1,000", "1000", 1),
        ("gaia", "FINAL ANSWER: about 17", "17", 0),
        ("gaia", "Sea Gull.", "seagull", 1),
        ("gaia", "a; 2.0", "A, 2", 1),
        ("gaia", "a., 2", "a, 2", 0),
        (scorers.exact, "a", "a", 1),
        (lambda got, wanted: got > wanted, 2, 1, 1),
        (lambda expected, input: (0.25, input + expected), 2, "!", 0.25),
    ],
)
def test_a_scorer_gives(scorer, output, expected, result):
    assert score(scorer, output, expected) == result


def test_the_path_of_tools_is_scored():
    mas = calculator(ToolCall("add", {"a": 1, "b": 2}), ToolCall("mul", {"a": 1, "b": 2}))
    data = [("?", path) for path in ("add > mul", "mul, add", ["mul"], None)]
    for scorer, scores in (
        ("tool_path", [1, 0, 0, 0]),
        (scorers.tool_path(others=True), [1, 0, 1, 1]),
    ):
        assert [row.score for row in evaluate(mas, "calc", data, scorer=scorer).rows] == scores


def test_a_judge_reads_the_rubric_and_the_case():
    def judge(messages, tools):
        assert "Be polite." in messages[0]["content"]
        case = json.loads(messages[1]["content"])
        return "Hm." if len(messages) == 2 else json.dumps({"reason": "r", "grade": case["answer"]})

    for grade, result in (("meets", 1), ("partly", 0.5), ("fails", 0)):
        assert (
            score(scorers.judge("Be polite."), grade, None, FunctionLLM("default", judge)) == result
        )
    with pytest.raises(OxyError, match="practice model cannot judge"):
        score(scorers.judge("Be polite."), "a", "b")


def test_a_broken_scorer_is_an_error_and_one_that_slips_is_a_warning():
    for scorer, message in [
        ("exakt", "'exact'"),
        (lambda output: 7, "from 0 to 1"),
        (lambda output: 1 / 0, "ZeroDivision"),
    ]:
        with pytest.raises(OxyError, match=message):
            score(scorer, "a", "a")
    with pytest.raises(OxyError, match="needs what is expected"):
        score("exact", "a", None)
    mas = MAS(Tool(lambda text: text, name="t"))
    with pytest.warns(OxyWarning, match="1 of the runs could not be scored"):
        assert evaluate(mas, "t", ["1", "x"], scorer=lambda output: int(output)).score == 0.5


def test_the_statistics_match_known_values():
    assert interval([1] * 81 + [0] * 182) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert interval([1] * 10) == pytest.approx((0.7225, 1), abs=1e-4)
    assert p_value([1] * 9 + [-1] + [0] * 50) == pytest.approx(2 * 11 / 1024)
    assert p_value([]) == p_value([1, -1]) == 1
    assert p_value([0.5, 0.25, 1, 0.75]) == pytest.approx(2 / 16, abs=0.01)
    assert p_value([1, -0.5] * 100) < 0.01 < 0.5 < p_value([0.5, -0.5, 1, -1] * 50)
