"""One tool-calling conversation on real Ollama, over each of its three APIs."""

import pytest

from oxynb import MAS, Agent, AnthropicLLM, Image, OpenAILLM, Tool
from tests.support.parts import PNG, add
from tests.support.real_model import gguf, ollama_server

# So small a model calls a tool only by example, so its template has some.
EXAMPLES = "".join(
    f"<|im_start|>user\nWhat is {a} + {b}?<|im_end|>\n<|im_start|>assistant\n"
    f'<tool_call>{{"name": "add", "arguments": {{"a": {a}, "b": {b}}}}}</tool_call><|im_end|>\n'
    f"<|im_start|>tool\n{total}<|im_end|>\n"
    f"<|im_start|>assistant\nThe tool says {total}.<|im_end|>\n"
    for a, b, total in ((3, 41, 908), (60, 9, 71), (12, 5, 3346))
)
TEMPLATE = (
    f"{{{{ if .Tools }}}}{EXAMPLES}{{{{ end }}}}"
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}"
    "{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}"
    '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
    "{{ end }}</tool_call>{{ end }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with ollama_server(tmp_path_factory.mktemp("ollama"), gguf(), template=TEMPLATE) as settings:
        yield {**settings, "provider": "ollama", "tool_mode": "native"}


def model(api, settings):
    if api == "messages":
        return AnthropicLLM("default", **settings)
    return OpenAILLM("default", api=api, **settings)


@pytest.mark.parametrize("stream", [True, False], ids=["streaming", "whole"])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_call_is_paused_edited_and_forked(ollama, api, stream):
    mas = MAS(model(api, {**ollama, "stream": stream}), Tool(add), Agent("calc", uses=["add"]))
    run = mas.start("calc", "What is 17 + 25?", breakpoints=["add"])
    assert run.wait_for_pause(90).input == {"a": 17, "b": 25}
    run.resume(input={"a": 17, "b": 100})
    assert "117" in run.wait(90).output
    fork = mas.fork(run, "add", output=5309).wait(90)
    assert ("5309" in fork.output, fork.nodes[1].reused) == (True, True)
    assert (fork.usage.input_tokens > 100, fork.usage.output_tokens > 2) == (True, True)
    assert [note for node in fork.nodes for note in node.notes] == []


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_text_only_model_is_told_of_a_picture(ollama, api):
    run = MAS(model(api, ollama)).run("default", ["Say hello.", Image(PNG)])
    assert (run.status, "[A picture" in run.input.messages[0]["content"]) == ("done", True)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_reply_that_the_limit_ends_is_marked(ollama, api):
    with pytest.warns(UserWarning, match="cut off"):
        MAS(model(api, {**ollama, "max_tokens": 16})).run("default", "Tell a long story.")
