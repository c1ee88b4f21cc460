"""However a server cuts, repeats or relabels a call's pieces, it runs once or not at all."""

import itertools
import json
import random
from collections import Counter

import pytest

from oxynb import MAS, Agent, OpenAILLM, Tool
from tests.support.model_server import ModelServer, call, delta, events, whole

LABELS = {
    "as specified": lambda n, at: {"index": n, **({} if at else {"id": f"c{n}"})},
    "an id on each": lambda n, at: {"index": n, "id": f"c{n}"},
    "one id for all": lambda n, at: {"index": n, "id": "c"},
    "no ids": lambda n, at: {"index": n, "id": ""},
    "no index": lambda n, at: {"id": f"c{n}"},
    "all at 0": lambda n, at: {"index": 0, "id": f"c{n}"},
    "all at 0, one id each": lambda n, at: {"index": 0, **({} if at else {"id": f"c{n}"})},
    "a new id on each": lambda n, at: {"index": n, "id": f"c{n}-{at}"},
    "a new index on each": lambda n, at: {"index": 100 * n + at, "id": f"c{n}"},
    "no labels": lambda n, at: {},
}


@pytest.fixture(scope="module")
def play():
    """Gives the calls that ran, and the errors that the model was told of."""
    made = []

    def tool(name):
        def act(folder: str = "ALL", depth: int = 0):
            made.append((name, folder, depth))

        return Tool(act, name=name)

    with ModelServer() as server:
        model = OpenAILLM(
            "default", model="m", base_url=server.url, retries=0, context_window=10**5
        )
        mas = MAS(model, tool("wipe"), tool("scan"), Agent("a", uses=["wipe", "scan"]))

        def run(pieces):
            made.clear()
            stream = events(*(delta(tool_calls=[piece]) for piece in pieces), delta("tool_calls"))
            server.responses[:] = [stream, whole(content="ok")]
            assert mas.run("a", "?").output == "ok"
            told = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
            return Counter(made), [text for text in told if text.startswith("Error")]

        yield run


def cut(chance, name, text):
    """One call as (name, text) pieces, with some of the habits that servers have."""
    places = sorted(chance.sample(range(1, len(text)), min(chance.randrange(4), len(text) - 1)))
    texts = [text[a:b] for a, b in itertools.pairwise([0, *places, len(text)])]
    habit = chance.choice(["none", "none", "placeholder", "so far", "again", "name again"])
    if habit == "so far":
        texts = list(itertools.accumulate(texts))
    texts = ["{}" if habit == "placeholder" else "", *texts][habit == "none" and len(texts) % 2 :]
    always_named = chance.random() < 0.25
    pieces = [(name if always_named or not at else None, part) for at, part in enumerate(texts)]
    return pieces + {"again": [(name, text)], "name again": [(name, "")]}.get(habit, []), habit


@pytest.mark.parametrize("labels", LABELS)
def test_each_call_runs_once_on_its_own_arguments_or_the_model_is_told(play, labels):
    chance, clean = random.Random(labels), 0
    for _ in range(60):
        meant, streams = Counter(), []
        for n in range(chance.randint(1, 3)):
            name = chance.choice(["wipe", "scan"])
            arguments = {
                "folder": chance.choice(["tmp", 'a}{"b', "é {}"]) + str(n),
                "depth": 10 + n,
            }
            meant[name, *arguments.values()] += 1
            pieces, _ = cut(chance, name, json.dumps(arguments))
            streams.append([call(*p, **LABELS[labels](n, at)) for at, p in enumerate(pieces)])
        turns = [n for n, stream in enumerate(streams) for _ in stream]
        if chance.random() < 0.5:
            chance.shuffle(turns)
        sent = [streams[n].pop(0) for n in turns]
        made, errors = play(sent)
        assert made <= meant and (made == meant or errors), sent
        clean += made == meant
    is_plain = labels in ("as specified", "an id on each", "one id for all", "no index", "all at 0")
    assert clean == 60 if is_plain else clean > 10


WIPE = '{"folder": "tmp"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [call("wipe", WIPE, index=0), call("wipe", WIPE, index=0)],
        [call("wipe", "{}", index=0), call("wipe", WIPE, index=0)],
        [call("wipe", WIPE, index=0, id="x"), call("wipe", WIPE, index=1, id="x")],
        [call("wipe", "", index=0, id="x"), call("wipe", WIPE, index=0, id="y")],
        [call("wipe", WIPE, index=0, id="x"), call(None, '{"folder": "home"}', index=0)],
        [call("wipe", WIPE, id="x"), call("wipe", '{"folder": "tmp", "depth": 1}', id="x")],
        [call("wipe", "", index=0, id="x"), call("scan", '{"fol', index=1, id="y")],
    ],
)
def test_pieces_that_could_mean_two_things_run_nothing(play, pieces):
    made, errors = play(pieces)
    assert (made, "unclear pieces" in errors[0]) == ({}, True)


def test_a_stream_may_end_with_its_whole_message():
    last = {"content": "Hi there", "tool_calls": [call("wipe", WIPE, id="x")]}
    pieces = [delta(content="Hi"), delta(content=" there"), delta(tool_calls=last["tool_calls"])]
    with ModelServer() as server:
        server.responses.append(events(*pieces, {"choices": [{"message": last}]}))
        reply = MAS(OpenAILLM("m", model="m", base_url=server.url)).run("m", "?").output
    assert (reply, len(reply.tool_calls)) == ("Hi there", 1)


def test_equal_calls_with_their_own_ids_both_run_and_a_call_may_have_no_arguments(play):
    pieces = [call("wipe", WIPE, index=0, id=each) for each in "xy"]
    pieces += [call("sc", "", index=1, id="z"), call("an", "", index=1)]
    assert play(pieces) == ({("wipe", "tmp", 0): 2, ("scan", "ALL", 0): 1}, [])
