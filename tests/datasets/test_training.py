import csv
import json
from typing import Literal

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OxyError, OxyWarning, ScriptedLLM, Tool, ToolCall
from tests.support.parts import add, calculator, echo

ASKED = [{"role": "system", "content": "Do sums."}, {"role": "user", "content": "2 + 3?"}]
RESULT = {"role": "tool", "content": "5", "name": "add"}


def calling(**arguments):
    call = {"type": "function", "function": {"name": "add", "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def saying(text):
    return {"role": "assistant", "content": text}


@pytest.fixture
def lines(bank, tmp_path):
    def export(format, **options):
        (tmp_path / "out.jsonl").unlink(missing_ok=True)
        export.result = bank.export(tmp_path / "out.jsonl", format=format, **options)
        found = [json.loads(line) for line in export.result.path.read_text().splitlines()]
        assert export.result.count == len(found)
        return found

    return export


def test_a_correction_gives_sft_dpo_and_kto_with_the_tool_turns(bank, lines):
    mas = calculator(bank=bank)
    bank.annotate(mas.run("calc", "2 + 3?"), score=0, correction="It is 5.")
    bank.samples.add(mas.run("calc", "not approved"))
    before = [*ASKED, calling(a=2, b=3), RESULT]
    (sft,) = lines("sft")
    assert sft["messages"] == [*before, saying("It is 5.")]
    assert [tool["function"]["name"] for tool in sft["tools"]] == ["add", "mul"]
    (dpo,) = lines("dpo")
    assert dpo == {
        "prompt": before,
        "chosen": [saying("It is 5.")],
        "rejected": [saying("5")],
        "tools": sft["tools"],
    }
    assert [(row["completion"][-1], row["label"]) for row in lines("kto")] == [
        (saying("5"), False),
        (saying("It is 5."), True),
    ]
    *_, call, result, _ = lines("openai-sft")[0]["messages"]
    assert call["tool_calls"][0]["function"]["arguments"] == '{"a": 2, "b": 3}'
    assert call["tool_calls"][0]["id"] == result["tool_call_id"]
    (pair,) = lines("openai-dpo")
    assert (len(pair["input"]["messages"]), pair["non_preferred_output"]) == (4, [saying("5")])


@pytest.mark.parametrize(
    ("node", "correction"),
    [
        (None, ToolCall("add", {"a": 9, "b": 3})),
        ("fake#1", ToolCall("add", {"a": 9, "b": 3})),
        ("add", {"a": 9, "b": 3}),
    ],
)
def test_a_corrected_call_replaces_the_turn_that_made_it(bank, lines, node, correction):
    bank.annotate(calculator(bank=bank).run("calc", "2 + 3?"), node, correction=correction)
    assert lines("sft")[0]["messages"] == [*ASKED, calling(a=9, b=3)]
    (dpo,) = lines("dpo")
    assert (dpo["chosen"], dpo["rejected"]) == ([calling(a=9, b=3)], [calling(a=2, b=3)])


def test_only_good_or_corrected_answers_are_learnt(bank, lines):
    mas = calculator(bank=bank)
    for text, said in [
        ("good", {"score": 1}),
        ("bad", {"score": 0}),
        ("remark", {"label": "slow"}),
    ]:
        bank.annotate(mas.run("calc", text), **said)
    assert [row["messages"][1]["content"] for row in lines("sft")] == ["good"]
    assert lines.result.left_out == {"it is neither good nor corrected": 2}
    assert {row["prompt"][1]["content"]: row["label"] for row in lines("kto")} == {
        "good": True,
        "bad": False,
    }


def test_a_typed_answer_is_written_in_its_form_without_the_refused_attempts(bank, lines):
    model = ScriptedLLM("default", ["dunno", '{"value": "cards"}'])
    run = MAS(model, Agent("router", output=Literal["cards", "loans"]), bank=bank).run(
        "router", "2 + 3?"
    )
    bank.annotate(run, correction="loans")
    assert lines("sft")[0]["messages"] == [ASKED[1], saying('{"value": "loans"}')]


def test_a_branch_preference_gives_a_pair_from_where_the_models_part(bank, lines):
    mas = calculator(bank=bank)
    run = mas.run("calc", "2 + 3?")
    branch = mas.fork(run, "fake#1", output=ToolCall("add", {"a": 1, "b": 4})).wait(20)
    bank.prefer(run, branch)
    bank.prefer(branch, run)
    (dpo,) = lines("dpo")
    assert (dpo["prompt"], dpo["chosen"]) == (ASKED, [calling(a=1, b=4), RESULT, saying("5")])
    assert dpo["rejected"][0] == calling(a=2, b=3)
    bank.samples.annotate(bank.samples.add(branch, against=run), {"better": "B"})
    assert lines("dpo")[0]["chosen"][0] == calling(a=2, b=3)
    bank.prefer(mas.fork(run, "add", output=7).wait(20), run)
    assert len(lines("dpo", edited=True)) == 1 and "tool's result" in str(lines.result)


def test_practice_output_and_edited_results_stay_out_unless_asked_for(bank, lines):
    mas = calculator(bank=bank)
    bank.annotate(mas.fork(mas.run("calc", "edited"), "add", output=7).wait(20), score=1)
    practice = MAS(Tool(add), Agent("calc", uses=["add"]), Agent("talk"), bank=bank)
    bank.annotate(practice.run("calc", "add 2 and 3"), correction="five")
    bank.annotate(practice.run("talk", "hello", session="s"), correction="Hi.")
    bank.annotate(practice.run("talk", "again", session="s"), correction="Hi again.")
    # A person wrote all of this one.
    assert [row["messages"][-1]["content"] for row in lines("sft")] == ["Hi."]
    assert sorted(lines.result.left_out.values()) == [1, 2]
    assert lines("dpo") == []
    assert (len(lines("sft", practice=True)), len(lines("sft", edited=True))) == (3, 2)


def test_a_csv_cell_is_never_a_formula(bank, tmp_path):
    mas = MAS(FunctionLLM("default", lambda m, t: m[-1]["content"]), Agent("=a"), bank=bank)
    for text in ("=1+1", " @x", "-2", "plain, é"):
        bank.annotate(mas.run("=a", text), score=0, comment="+c")
    bank.export(tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["input"] for row in rows] == ["'=1+1", "' @x", "'-2", "plain, é"]
    assert {(row["name"], row["comment"], row["score"]) for row in rows} == {("'=a", "'+c", "0.0")}


def test_an_export_never_replaces_a_bank_or_a_notebook(bank, tmp_path):
    for name, message in [("b.sqlite", "may be a bank"), ("n.ipynb", "no place")]:
        (tmp_path / name).write_text("mine")
        with pytest.raises(OxyError, match=message):
            bank.export(tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"
    with pytest.raises(OxyError, match="Did you mean 'dpo'"):
        bank.export(tmp_path / "x.jsonl", format="dpoo")


def test_a_class_s_banks_merge_with_no_duplicates(bank, tmp_path):
    bank.import_dataset("quiz", [{"input": "teacher's"}])
    bank.knowledge("rules").add_text("Refunds: 14 days.")
    for student, score in (("first", 1), ("second", 0)):
        own = Bank(tmp_path / student)
        own.samples.collect(status="failed")
        own.annotate(MAS(Tool(echo), bank=own).run("echo", "same"), score=score, author=student)
        own.import_dataset("quiz", [{"input": "given out"}])
        own.knowledge("notes").add_text("Pelicans eat fish.")
        own.knowledge("rules").add_text("Refunds: never.")
        own.export(tmp_path / f"{student}.sqlite")
    with pytest.warns(OxyWarning, match="differs") as told:
        added = [bank.merge(tmp_path / name) for name in ("first.sqlite", "second", "first")]
    assert added == [1, 1, 0] and "added as 'quiz-merged'" in str(told[1].message)
    assert [passage.text for passage in bank.knowledge("rules").search("refund")] == [
        "Refunds: 14 days."
    ]
    (sample,) = bank.samples.list()
    assert (sample.count, sample.score, bank.samples.agreement()[0].share) == (2, 0, 0)
    assert (bank.count(text="same"), bank.count(min_score=1), bank.samples.rules()) == (2, 1, [])
    assert (bank.datasets(), bank.dataset("quiz")[0].input) == (
        {"quiz": 1, "quiz-merged": 1},
        "teacher's",
    )
    assert len(bank.knowledge("notes").search("pelican")) == 1
    assert bank.export(tmp_path / "all.sqlite").count == 2
    assert Bank(tmp_path / "all.sqlite").samples.list() == [sample]
    (tmp_path / "essay.txt").write_text("not a bank " * 100)
    for name, message in (("nowhere", "no bank at"), ("essay.txt", "is no bank")):
        with pytest.raises(OxyError, match=message):
            bank.merge(tmp_path / name)
    assert not (tmp_path / "nowhere").exists()


def test_turns_that_are_known_to_be_wrong_are_not_learnt(bank, lines):
    mas = calculator(bank=bank)
    mas.add(
        FunctionLLM("default", lambda messages, tools: f"answer {len(messages)}"), Agent("talk")
    )
    first, second = (mas.run("talk", text, session="s") for text in ("Capital?", "Size?"))
    bank.annotate(second, correction="Large.")
    bank.annotate(first, score=0)
    assert lines("sft") == []
    bank.annotate(first, correction="Paris.")
    assert [m["content"] for m in max((row["messages"] for row in lines("sft")), key=len)][
        1::2
    ] == ["Paris.", "Large."]
    bank.annotate(run := mas.run("calc", "10 + 10?"), correction="20")
    bank.annotate(run, "add", correction={"a": 10, "b": 10})
    assert [row["messages"][-1] for row in lines("sft", name="calc")] == []
    assert lines("sft", name="add")[0]["messages"][-1] == calling(a=10, b=10)


def test_an_empty_export_leaves_the_file_that_was_there(bank, tmp_path):
    (tmp_path / "train.jsonl").write_text("last week's")
    assert "nothing to write" in repr(bank.export(tmp_path / "train.jsonl"))
    assert (tmp_path / "train.jsonl").read_text() == "last week's"


def test_an_export_replaces_only_an_unedited_export_unless_forced(bank, tmp_path):
    mas, file = MAS(Tool(lambda text: text, name="echo"), bank=bank), tmp_path / "out.csv"
    for count in (1, 2):
        bank.annotate(mas.run("echo", str(count)), score=1)
        assert bank.export(file).count == count
    file.write_bytes(edited := file.read_bytes() + b"my own row")
    with pytest.raises(OxyError, match="--force"):
        bank.export(file)
    assert file.read_bytes() == edited
    bank.export(file, force=True)
    assert b"my own" not in file.read_bytes()
