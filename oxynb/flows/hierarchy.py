"""A tree of agents, one for each category of a taxonomy, that routes an item top-down."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.flows.taxonomy import Levels, Source, read_taxonomy
from oxynb.flows.word_match import WordMatch
from oxynb.learning.levels import SEPARATOR, STAY, Level
from oxynb.records.answers import ANSWER_AGAIN, wrapped
from oxynb.records.for_model import content_for_model
from oxynb.records.messages import LLMRequest, Messages, freeze, text_of
from oxynb.records.retrieval import EXAMPLES, ExampleSource
from oxynb.records.values import as_text, excerpt, json_in, to_json
from oxynb.retrieval.lookups import ExampleLookup
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.context import Context
from oxynb.runtime.events import warn
from oxynb.runtime.oxy import Oxy

PROMPT = "Say which category the user's item belongs to."
ATTEMPTS = 3
WORDS = 20  # subcategories whose names describe a choice to a classifier
HINTS = 4  # subcategories that are named beside a choice


def hierarchy(
    source: Source,
    name: str = "taxonomy",
    *,
    llm: str = DEFAULT_MODEL,
    prompt: str = PROMPT,
    examples: ExampleSource | None = None,
    chooser: str | None = None,
) -> list[Oxy]:
    """Build a tree of agents that routes an input to a category of a taxonomy.

    The root is called `name`, and each category's agent is called "name > A > B". `source` is a
    file's path, or a list of "A > B > C" lines. A run of the root returns the path of the chosen
    category, and `examples` have such paths as their answers.

    At each level the model `llm` chooses, and is given `prompt` before the list of choices. If
    `chooser` names a Classifier, that chooses instead. Its examples have paths as their labels.
    """
    if not isinstance(llm, str):
        raise InvalidValue(f"The llm of {name!r} must be a model's name, not {llm!r}.")
    if not isinstance(name, str) or not name.strip() or name == llm:
        raise InvalidValue(f"A hierarchy needs a name as text, and not its model's: {name!r}.")
    if not isinstance(prompt, str):
        raise InvalidValue(f"The prompt of {name!r} must be text, not {prompt!r}.")
    if chooser is not None and (not isinstance(chooser, str) or chooser == name):
        raise InvalidValue(f"The chooser of {name!r} must be a Classifier's name, not {chooser!r}.")
    if chooser and (examples is not None or llm != DEFAULT_MODEL):
        raise InvalidValue(
            f"With a chooser, give the examples to {chooser!r}, and the model as its fallback."
        )
    categories = {(): False, **read_taxonomy(source)}
    below = defaultdict[Levels, list[str]](list)
    for path in filter(None, categories):
        below[path[:-1]].append(path[-1])

    def agent(path: Levels, has_line: bool) -> Category:
        if not (labels := below[path]):
            return Category(name, path)
        if chooser:
            about = {label: "; ".join(below[(*path, label)][:WORDS]) for label in labels}
            return ChosenCategory(name, path, about, chooser, has_line)
        lines = [_with_hints(label, below[(*path, label)]) for label in labels]
        within = f"It is in {SEPARATOR.join(path)}. " * bool(path)
        listed = "\n- ".join([f"{within}The choices:", *lines, *[STAY] * has_line])
        text = f"{prompt}\n\n{listed}".strip()
        return Category(name, path, labels, text, llm, has_line, examples is not None)

    agents: list[Oxy] = [agent(*each) for each in categories.items()]
    return agents if examples is None else [*agents, ExampleLookup(name, examples)]


def _with_hints(label: str, below: list[str]) -> str:
    hints = "; ".join([*below[:HINTS], *["…"] * (len(below) > HINTS)])
    return f"{label} ({hints})" if below else label


class Category(Oxy):
    """Has its model choose a subcategory, and passes the item on. A leaf gives its own path."""

    kind = "agent"
    _words: WordMatch | None = None

    def __init__(
        self,
        root: str,
        path: Levels,
        labels: Iterable[str] = (),
        prompt: str = "",
        llm: str = DEFAULT_MODEL,
        may_stay: bool = False,
        has_examples: bool = False,
    ) -> None:
        name = SEPARATOR.join((root, *path))
        self._below = {label: f"{name}{SEPARATOR}{label}" for label in labels}
        count = len(self._below)
        about = (
            f"{count:,} subcategor{'ies' if count > 1 else 'y'}" if count else "No subcategories"
        )
        about = about if path else "Gives the category that an item belongs to."
        super().__init__(name, uses=self._below.values(), description=about)
        self.root, self.path, self.prompt, self.llm = root, path, prompt, llm
        self._choices = [*self._below, *[STAY] * (may_stay and STAY not in self._below)]
        self._lookup = root + EXAMPLES if has_examples else None

    @cached_property
    def permitted(self) -> Mapping[str, None]:
        needed = filter(None, (self.llm, self._lookup)) if self._below else ()
        return dict.fromkeys((*needed, *self.uses))

    async def execute(self, ctx: Context, input: Any) -> Any:
        choices = self._choices or [STAY]
        label = await self._choose(ctx, input) if len(choices) > 1 else choices[0]
        if label in self._below:
            return await ctx.call(self._below[label], input)
        return SEPARATOR.join(self.path)

    async def _choose(self, ctx: Context, input: Any) -> str:
        request = {"role": "user", "content": content_for_model(input)}
        if input is None or not (text_of(request).strip() or isinstance(request["content"], list)):
            raise InvalidValue(f"{self.name!r} needs an item to route, and its input is empty.")
        schema, shown = self._schema, await self._examples(ctx, text_of(request))
        if ctx.components[self.llm].practice:
            # It reads no prompt, and copies the last example. So it is given one, and no choice.
            shown = shown or [self._closest(ctx, text_of(request))]
            schema = _one_of([shown[-1][1]])
        turns = [{"role": "system", "content": self.prompt}]
        for item, label in shown:
            turns += _exchange(("user", item), ("assistant", to_json({"value": label})))
        messages = Messages([*turns, request])
        for _ in range(ATTEMPTS):
            reply = str(await ctx.call(self.llm, LLMRequest(messages, (), schema)))
            if (chosen := self._read(reply)) is not None:
                return chosen
            again = f"The answer is one of {to_json(self._choices)}. {ANSWER_AGAIN}"
            messages += Messages(_exchange(("assistant", reply), ("user", again)))
        raise InvalidValue(
            f"The model of {self.name!r} named none of its choices in {ATTEMPTS} attempts: "
            f"{excerpt(to_json(self._choices), 300)}. It last said {excerpt(reply, 200)!r}."
        )

    @cached_property
    def _schema(self) -> Mapping[str, Any]:
        return _one_of(self._choices)

    def _read(self, reply: str) -> str | None:
        said: Any = reply.strip()
        if said not in self._choices:
            with contextlib.suppress(ValueError):
                said = json_in(said)
        said = as_text(said.get("value", "") if isinstance(said, dict) else said)
        if said in self._choices:
            return str(said)
        wanted = _loosely(said.rpartition(SEPARATOR)[2])
        return next((label for label in self._choices if _loosely(label) == wanted), None)

    async def _examples(self, ctx: Context, item: str) -> list[tuple[str, str]]:
        """Those of the nearest examples that lie under this category, each with its choice here."""
        found = await ctx.call(self._lookup, item) if self._lookup else []
        shown, depth = [], len(self.path)
        for each in found:
            path = tuple(
                " ".join(part.split()) for part in as_text(each["output"]).split(SEPARATOR)
            )
            label = (*path, STAY)[depth] if path[:depth] == self.path else None
            if label is not None and label in self._choices:
                shown.append((as_text(each["input"]), label))
            elif not depth:
                warn(
                    ctx.run,
                    f"An example of {self.root!r} is left out: its answer {each['output']!r} is "
                    f"not one of the paths. Give each in full, as in '{self._choices[0]} > …'.",
                )
        return shown

    def _closest(self, ctx: Context, item: str) -> tuple[str, str]:
        """The name of the category that is most like the item, and the choice that leads there."""
        root = ctx.components[self.root]
        best = root.by_words(ctx).best(item, self.path) if isinstance(root, Category) else ()
        if len(best) > len(self.path):
            return best[-1], best[len(self.path)]
        if STAY in self._choices:
            return self.path[-1], STAY
        ctx.note("No category here shares a word with the item, so the first one is a guess.")
        return self._choices[0], self._choices[0]

    def by_words(self, ctx: Context) -> WordMatch:
        """The root keeps one for the whole tree."""
        if self._words is None:
            own = (each for each in ctx.components.values() if isinstance(each, Category))
            self._words = WordMatch(each.path for each in own if each.root == self.root)
        return self._words

    def details(self) -> dict[str, str]:
        return {"model": self.llm, "prompt": self.prompt} if self._below else {}


class ChosenCategory(Category):
    """Has a classifier choose the subcategory. `labels` has words that describe each."""

    def __init__(
        self, root: str, path: Levels, labels: Mapping[str, str], chooser: str, may_stay: bool
    ) -> None:
        super().__init__(root, path, labels, llm=chooser, may_stay=may_stay)
        self._about = {choice: labels.get(choice, "") for choice in self._choices}

    async def _choose(self, ctx: Context, input: Any) -> str:
        level = Level(input, SEPARATOR.join(self.path), self._about)
        said = as_text(await ctx.call(self.llm, level._asdict()))
        # A fallback may answer with the whole path.
        if chosen := self._read(said) or level.choice_towards(said):
            return chosen
        raise InvalidValue(
            f"The chooser of {self.name!r} gave {excerpt(said, 200)!r}, which is none of "
            f"{excerpt(to_json(self._choices), 300)}."
        )

    def details(self) -> dict[str, str]:
        return {"chooser": self.llm}


def _one_of(choices: list[str]) -> Mapping[str, Any]:
    schema: Mapping[str, Any] = freeze(wrapped({"enum": choices, "type": "string"}))
    return schema


def _exchange(*turns: tuple[str, str]) -> list[dict[str, str]]:
    return [{"role": role, "content": text} for role, text in turns]


def _loosely(label: str) -> str:
    return label.casefold().strip(" \n.*`'\"")
