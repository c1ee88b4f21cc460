"""Seeded systems with one planted fault, for blame's tests and its benchmark.

A number passes through every agent, and each changes it in a way that loses nothing. So one wrong
model turn or tool result anywhere makes the answer wrong. As decoys, a third of the turns are
worded otherwise than in the run that passed, and every receipt has a new number.
"""

import json
import random
import re
import zlib
from collections import Counter

from oxynb import (
    MAS,
    Agent,
    FunctionLLM,
    Parallel,
    Reply,
    Sequence,
    StepAgent,
    Team,
    Tool,
    ToolCall,
    Workflow,
)
from oxynb.records.messages import text_of

PRIME = 1_000_003
SHAPES = ("chain", "nested", "parallel", "team")
ASKED = "value 1"


def values_in(text):
    return [int(found) for found in re.findall(r"value (\d+)", str(text))]


def mixed(value, site):
    return (value * 7 + zlib.crc32(site.encode())) % PRIME


def site_of(messages):
    """Names a turn: whose it is, and which."""
    if (name := text_of(messages[0])).startswith("agent"):
        return f"{name} turn {sum(message['role'] == 'assistant' for message in messages)}"
    brief = json.loads(text_of(messages[1]))
    return f"{brief['agent']} {brief['skill']} {len(brief.get('stages') or brief['history'])}"


def site_of_node(node):
    return site_of(node.input.messages) if node.kind == "llm" else f"{node.input['by']} tool"


class System:
    def __init__(self, seed, shape, calls):
        self.random = random.Random(seed)
        self.fault = None  # a site
        self.slips = 0.0  # the chance that a model's turn is wrong
        self.wording = 0
        self.effects = Counter()  # how often each tool that is not repeatable ran
        self._plans, self._stages, self._parts = {}, [], []
        top = getattr(self, f"_{shape}")(calls - 1)
        self.flakiness = 0.0  # the chance that the top flow's own code spoils the answer

        async def main(ctx, input):
            (value,) = values_in(await ctx.call(top, input))
            return str(value + (self.random.random() < self.flakiness))

        self.mas = MAS(
            FunctionLLM("default", self._model(is_strong=False)),
            FunctionLLM("strong", self._model(is_strong=True)),
            *self._tools(),
            *self._parts,
            Workflow("main", main, uses=[top]),
        )

    # The shapes. Each is given about how many calls it may make, and returns its name.

    def _add(self, make):
        self._parts.append(oxy := make(f"agent{len(self._parts)}"))
        return oxy.name

    def _agent(self, plan):
        name = self._add(lambda name: Agent(name, prompt=name, uses=plan, max_turns=100))
        self._plans[name] = plan
        return name

    def _worker(self, calls=4):
        return self._agent([self.random.choice(["mix", "send", "draw"])] if calls >= 4 else [])

    def _workers(self, calls):
        names = []
        while calls >= 2:
            size = self.random.choice([2, 4, 4]) if calls >= 4 else 2
            names.append(self._worker(size))
            calls -= size
        return names

    def _chain(self, calls):
        steps = self._workers(calls - 1)
        return self._add(lambda name: Sequence(name, steps))

    def _nested(self, calls):
        if calls < 8:
            return self._worker(calls)
        count = min(self.random.randint(2, 4), (calls - 2) // 5)
        return self._agent([self._nested((calls - 2) // count - 1) for _ in range(count)])

    def _parallel(self, calls):
        count = min(self.random.randint(2, 5), (calls - 3) // 3)
        branches = [self._chain((calls - 3) // count) for _ in range(count)]
        merger = self._agent([])
        return self._add(lambda name: Parallel(name, branches, merger))

    def _team(self, calls):
        calls -= 6
        while calls >= 5 or not self._stages:
            stage = []
            while calls >= 5 and len(stage) < 4 and (not stage or self.random.random() < 0.7):
                in_steps = calls >= 9 and self.random.random() < 0.5
                stage.append(self._add(StepAgent) if in_steps else self._worker())
                calls -= 9 if in_steps else 5
            self._stages.append(stage or [self._worker(2)])
            calls -= 2
        manager, members = self._add(StepAgent), [name for s in self._stages for name in s]
        return self._add(lambda name: Team(name, manager, members))

    # What they call.

    def _tools(self):
        def result(value, by):
            return f"value {mixed(value, by) + (self.fault == f'{by} tool')}"

        def mix(by: str, value: int) -> str:
            return result(value, by)

        def send(by: str, value: int) -> str:
            self.effects["send"] += 1
            return f"receipt {self.effects['send']}"

        def draw(by: str) -> str:
            self.effects["draw"] += 1
            return result(0, by)

        return [Tool(mix, repeatable=True), Tool(send), Tool(draw)]

    def _model(self, *, is_strong):
        async def script(messages, tools):
            site = site_of(messages)
            error = int(self.fault == site and not is_strong)
            if self.random.random() < self.slips:
                error += self.random.randrange(2, PRIME)
            is_decoy = zlib.crc32(site.encode()) % 3 == 0 and (self.wording or is_strong)
            opening = ["Here is", "I make it", "That gives"][1 + is_strong if is_decoy else 0]

            def say(value):
                return f"{opening} value {(mixed(value, site) + error) % PRIME}"

            is_agent = text_of(messages[0]).startswith("agent")
            return self._turn(messages, say) if is_agent else self._step(messages, say)

        return script

    def _turn(self, messages, say):
        name, turn = text_of(messages[0]), sum(m["role"] == "assistant" for m in messages)
        said = [text_of(message) for message in messages[1:]]
        own = say(sum(values_in(said[-2:] if turn else said[0].partition("outputs")[2] or said)))
        if turn == len(plan := self._plans[name]):
            return own
        arguments = {
            "mix": {"by": name, "value": values_in(own)[0]},
            "send": {"by": name, "value": values_in(own)[0]},
            "draw": {"by": name},
        }.get(plan[turn], {"input": own})
        return Reply(own, [ToolCall(plan[turn], arguments)])

    def _step(self, messages, say):
        brief = json.loads(text_of(messages[1]))
        if brief["skill"] == "task_manager":
            done = brief["stages"]
            own = say(sum(values_in(done[-1]["reports"] if done else ASKED)))
            if len(done) == len(self._stages):
                return json.dumps({"action": "finish_task", "result": own})
            members = [{"agent": name, "goal": own} for name in self._stages[len(done)]]
            stage = {"goal": "Work.", "members": members}
            return json.dumps({"add_stages": [stage], "action": "next_stage"})
        if brief["skill"] == "planning":
            step = {"executor": "think", "intention": say(values_in(brief["intention"])[0])}
            return json.dumps({"steps": [step]})
        if brief["skill"] == "think":
            return json.dumps({"result": say(values_in(brief["intention"])[0])})
        if brief["skill"] == "summary":
            return json.dumps({"result": say(values_in(brief["history"])[-1])})
        return "{}"

    # Runs.

    def run(self):
        return self.mas.run("main", ASKED)

    def plant(self, passing, kind):
        """Spoil one call of that kind in a run like `passing`. Returns the run, and that call."""
        carriers = [n for n in passing.nodes if n.kind == kind and values_in(n.output)]
        self.fault, self.wording = site_of_node(self.random.choice(carriers)), 1
        run = self.run()
        (planted,) = (n for n in run.nodes if n.kind == kind and site_of_node(n) == self.fault)
        return run, planted
