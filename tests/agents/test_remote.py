import sys

import pytest

from oxynb import MAS, Agent, OxyError, RemoteAgent
from tests.support import a2a_server
from tests.support.needs import free_port, serving


@pytest.fixture(scope="module")
def mas():
    with serving(sys.executable, a2a_server.__file__) as url:
        yield MAS(RemoteAgent("shouter", url), Agent("master", uses=["shouter"]))


def test_a_round_trip_streams_and_is_one_node_of_the_graph(mas):
    pieces = []
    leave = mas.subscribe(lambda event: event.text and pieces.append(event.text))
    run = mas.run("master", "good day")
    leave()
    assert (run.output, pieces) == ("GOOD DAY ", ["GOOD ", "DAY "])
    assert run.nodes[1].input.tools[0]["function"]["description"] == "Shouts text back."


def test_a_session_is_one_conversation_in_which_a_question_can_be_answered(mas):
    first, again, other = (mas.run("shouter", "who", session=name).output for name in "aab")
    assert first == again != other
    assert mas.run("shouter", "ask", session="a").output == "Shout what?"
    assert mas.run("shouter", "hi", session="a").output == "HI (resumed)"


def test_failures_name_their_cause(mas):
    assert "ended as failed. Shout what?" in mas.run("shouter", "fail").error
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(OxyError, match=f"agent at {url} cannot be used"):
        RemoteAgent("away", url)
