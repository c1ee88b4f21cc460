import json

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OxyError, Reply, Tool, ToolCall, Usage, Workflow
from tests.support.parts import add


def system(folder, asked, prompt="Do sums."):
    def script(messages, tools):
        asked.append(1)
        if messages[-1]["role"] == "tool":
            return Reply(f"é {messages[-1]['content']}", usage=Usage(3, 1))
        return Reply("", [ToolCall("add", {"a": 2, "b": 3})], Usage(3, 1))

    agent = Agent("calc", uses=["add"], prompt=prompt)
    return MAS(FunctionLLM("default", script), Tool(add), agent, bank=Bank(folder), cache=True)


def test_a_repeated_request_is_answered_from_the_bank_and_says_so(place):
    asked = []
    system(place, asked).run("calc", "?")
    run = system(place, asked).run("calc", "?")
    assert (run.output, len(asked), run.usage, run.saved) == ("é 5", 2, Usage(), Usage(6, 2))
    assert [node.cached for node in Bank(place).load(run.id).nodes] == [False, True, False, True]
    system(place, asked, "Another prompt.").run("calc", "?")
    assert len(asked) == 4


def test_an_edited_script_or_reply_does_not_meet_the_cache(place):
    mas = MAS(FunctionLLM("m", lambda messages, tools: "old"), bank=Bank(place), cache=True)
    run = mas.start("m", "?", breakpoints=["m:after"])
    run.wait_for_pause(20)
    run.resume(output="edited")
    assert (run.wait(5).output, mas.run("m", "?").output) == ("edited", "old")
    mas.add(FunctionLLM("m", lambda messages, tools: "new"))
    assert mas.run("m", "?").output == "new"


def test_forking_at_a_model_call_asks_the_model_again(place):
    asked = []
    mas = system(place, asked)
    branch = mas.fork(mas.run("calc", "?"), "default#1").wait(5)
    assert ([node.cached for node in branch.nodes], len(asked)) == ([False] * 3 + [True], 3)
    assert not any(node.cached for node in mas.fork(branch, "calc").wait(5).nodes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_handed_out_cache_answers_and_a_strict_miss_is_an_error(tmp_path, encoding):
    file, asked = tmp_path / "class.json", []
    teacher = system(tmp_path / "teacher", [])
    teacher.run("calc", "?")
    assert teacher.cache.export(file) == 2
    file.write_text(
        json.dumps(json.loads(file.read_text()), indent=1, ensure_ascii=False), encoding
    )
    student = system(tmp_path / "student", asked)
    student.cache.load(file)
    student.cache.strict = True
    assert student.run("calc", "?").output == "é 5"
    assert "not in the cache" in student.run("calc", "new").error
    assert asked == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a cache file"),
        ('{"cells": []}', "not a cache file"),
        ('{"oxynb_cache": 1, "replies": {"k": {"$": "blob", "v": "x"}}}', "not a cache file"),
        ('{"oxynb_cache": 1, "replies": {"k": {"$": "reply", "v": ["", [], "x", 0]}}}', "damaged"),
        ('{"oxynb_cache": 2}', "newer release"),
    ],
)
def test_a_bad_cache_file_is_refused(tmp_path, content, message):
    file, cache = tmp_path / "file.json", Bank(tmp_path / "bank").cache
    file.write_text(content)
    with pytest.raises(OxyError, match=message):
        cache.load(file)
    assert cache.count() == 0


def test_export_does_not_overwrite_another_kind_of_file(tmp_path):
    file = tmp_path / "lesson.ipynb"
    file.write_text("{}")
    with pytest.raises(OxyError, match="not a cache"):
        Bank(tmp_path / "bank").cache.export(file)
    assert file.read_text() == "{}"


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(300_000_000)
    with pytest.raises(OxyError, match="200 MB"):
        Bank(tmp_path / "bank").cache.load(file.name)


def test_a_run_that_asks_the_same_thing_again_gets_another_answer(place):
    counter = iter("abcd")

    async def twice(ctx, input):
        return [await ctx.call("m", "?"), await ctx.call("m", "?")]

    model = FunctionLLM("m", lambda messages, tools: next(counter))
    mas = MAS(model, Workflow("twice", twice, uses=["m"]), bank=Bank(place), cache=True)
    assert mas.run("twice").output == mas.run("twice").output == ["a", "b"]


@pytest.mark.filterwarnings("ignore:None of the")
@pytest.mark.parametrize(("prompt", "is_told"), [("Do sums.", False), ("Another prompt.", True)])
def test_a_loaded_file_that_answers_nothing_is_remarked_on(tmp_path, prompt, is_told):
    teacher, student = system(tmp_path / "t", []), system(tmp_path / "s", [], prompt)
    teacher.run("calc", "?")
    teacher.bank.cache.export(tmp_path / "class.json")
    student.bank.cache.load(tmp_path / "class.json")
    told = " ".join(student.run("calc", "?").warnings)
    assert told.count("None of the 2 replies loaded from class.json has been used") == is_told
