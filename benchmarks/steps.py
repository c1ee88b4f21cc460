"""200 step agents exchange 10,000 messages, and a team waits for a person.

Run it with `python benchmarks/steps.py`. The model is a script that answers at once, so the time
is oxynb's own.
"""

from __future__ import annotations

import json
import os
import time
from typing import Any

from pydantic_core import from_json

from oxynb import MAS, FunctionLLM, HumanAgent, Run, StepAgent, Team
from oxynb.agents.steps.board import Board

PAIRS, ROUNDS = 100, 50
IDLE_SECONDS = 3


def system(rounds: int, *, ask_a_person: bool) -> MAS:
    """In each pair, one asks and waits, and the other replies."""
    askers = [f"asker{n}" for n in range(PAIRS)]
    helpers = [f"helper{n}" for n in range(PAIRS)]

    def result(brief: dict[str, Any]) -> dict[str, Any]:
        match brief["skill"]:
            case "task_manager" if not brief["stages"]:
                members = [{"agent": name, "goal": "Ask."} for name in askers]
                return {
                    "add_stages": [{"goal": "Talk.", "members": members}],
                    "action": "next_stage",
                }
            case "task_manager":
                return {"action": "finish_task", "result": "Done."}
            case "planning":
                return {"steps": [{"executor": "send_message", "intention": "Ask."}] * rounds}
            case "send_message":
                to = "person" if ask_a_person else brief["agent"].replace("asker", "helper")
                return {"to": [to], "text": "How is it going?", "wait": True, "timeout": 600}
        return {"result": "Fine."}

    async def script(messages: list[Any], tools: list[Any]) -> str:
        return json.dumps(result(from_json(messages[1]["content"])))

    return MAS(
        FunctionLLM("default", script),
        HumanAgent("person"),
        *(StepAgent(name, max_steps=rounds + 3) for name in ("manager", *askers, *helpers)),
        Team("team", "manager", [*askers, *helpers, "person"], max_messages=2 * PAIRS * rounds),
    )


def messages_read(run: Run) -> int:
    return sum(node.name == "process_message" and node.status == "done" for node in run.nodes)


def exchange() -> None:
    mas = system(ROUNDS, ask_a_person=False)
    began, cpu = time.perf_counter(), time.process_time()
    run = mas.run("team", "Talk.")
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    print(
        f"{2 * PAIRS} agents, {messages_read(run):,} messages, {len(run.nodes):,} calls, "
        f"{run.status}: {seconds:.1f} s ({cpu:.1f} s of CPU)"
    )


def wait() -> None:
    run = system(1, ask_a_person=True).start("team", "Ask the person.")
    run.wait_for_pause()
    while sum(bool(lane.waits_for) for lane in Board(run).lanes.values()) < PAIRS:
        time.sleep(0.1)
    cpu = time.process_time()
    time.sleep(IDLE_SECONDS)
    cpu = time.process_time() - cpu
    print(f"{PAIRS} agents waiting for {IDLE_SECONDS} s: {cpu * 1000:.2f} ms of CPU")
    run.cancel()
    run.wait()


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    wait()
    exchange()
