"""The OpenAI Agents SDK, with its tracing off."""

from typing import Any

import agents
from agents.models.interface import Model
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from benchmarks.systems.script import (
    NO_LIMIT,
    PROMPT,
    ROOT,
    Ask,
    Script,
    branches,
    duty,
    subtract,
)

agents.set_tracing_disabled(True)
agents.set_trace_processors([])


class Scripted(Model):
    def __init__(self, script: Script) -> None:
        self._script = script

    async def get_response(self, *, input: list, tools: list, **_: Any) -> agents.ModelResponse:
        last = input[-1].get("output") or input[-1]["content"]
        move = await self._script.reply(last, (tool.name for tool in tools))
        if isinstance(move, str):
            text = ResponseOutputText(type="output_text", text=move, annotations=[])
            item = ResponseOutputMessage(
                type="message", id="answer", role="assistant", status="completed", content=[text]
            )
        else:
            item = ResponseFunctionToolCall(
                type="function_call", call_id=move.id, name=move.name, arguments=move.as_json
            )
        return agents.ModelResponse([item], agents.Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError


def asking(agent: agents.Agent) -> Ask:
    async def ask(question: str) -> str:
        return (await agents.Runner.run(agent, question, max_turns=NO_LIMIT)).final_output

    return ask


async def agent(script: Script) -> Ask:
    tools = [agents.function_tool(subtract)]
    return asking(agents.Agent("counter", instructions=PROMPT, model=Scripted(script), tools=tools))


async def tree(script: Script) -> Ask:
    model, made = Scripted(script), dict[str, agents.Agent]()
    for name, children in branches():
        tools = [made[child].as_tool(child, duty(child)) for child in children]
        made[name] = agents.Agent(name, instructions=duty(name), model=model, tools=tools)
    return asking(made[ROOT])
