"""Five agents in a row, of which one has a vague prompt. All the models are scripts."""

import random
import re

from oxynb import MAS, Agent, FunctionLLM, Sequence

# What each is meant to do, and the words that tell a small model so.
JOBS = {
    "doubler": ("double it", lambda n: 2 * n),
    "adder": ("add seven", lambda n: n + 7),
    "squarer": ("square it", lambda n: n * n),
    "trimmer": ("take off three", lambda n: n - 3),
    "tripler": ("triple it", lambda n: 3 * n),
}


def answer(n):
    for _, job in JOBS.values():
        n = job(n)
    return str(n)


NUMBERS = [(str(n), answer(n)) for n in range(1, 33)]


def five_agents(vague, *, mends=1.0, spoils=0.0, seed=0):
    """Asked for a new prompt, the strong model does not know whose the fault is.

    It `mends` a vague prompt with that chance, and `spoils` a good one with that chance, whatever
    evidence it is shown. As an agent, it does the job even where the prompt is vague.
    """
    dice = random.Random(seed)

    def small(messages, tools):
        prompt, n = messages[0]["content"], int(messages[-1]["content"])
        words, job = JOBS[prompt.partition(":")[0]]
        return str(job(n) if words in prompt else n)

    def strong(messages, tools):
        text = messages[-1]["content"]
        if not text.startswith("Improve"):
            return str(JOBS[messages[0]["content"].partition(":")[0]][1](int(text)))
        old = re.search(r"```\n(.*?)\n```", text, re.DOTALL)[1]
        words, _ = JOBS[name := old.partition(":")[0]]
        is_clear = dice.random() >= spoils if words in old else dice.random() < mends
        return (
            f"```\n{name}: {words if is_clear else 'do your part'}, take {dice.random():.4f}\n```"
        )

    agents = [
        Agent(name, prompt=f"{name}: {'do your part' if name == vague else words}")
        for name, (words, _) in JOBS.items()
    ]
    models = FunctionLLM("default", small), FunctionLLM("strong", strong)
    return MAS(*models, *agents, Sequence("line", [*JOBS]))
