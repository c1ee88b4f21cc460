"""Improving prompts and descriptions with gepa, within a hard budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.base import threads
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.extras import require
from oxynb.datasets.dataset import Dataset, Item
from oxynb.evolve import reflection
from oxynb.evolve.blame.credit import Credit, summary
from oxynb.evolve.blame.inquiry import Inquiry
from oxynb.evolve.blame.job import Job
from oxynb.evolve.blame.passing import Goal
from oxynb.evolve.blame.ranking import Ranking
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.cases import Data, as_dataset
from oxynb.evolve.evaluation import CONCURRENCY, Evaluation
from oxynb.evolve.ledger import reachable
from oxynb.evolve.progress import progress_bar
from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Report
from oxynb.evolve.scorers import as_scorer
from oxynb.evolve.scoring import Scorer
from oxynb.evolve.versions import target_of, text_in_force
from oxynb.records.retrieval import input_key
from oxynb.records.values import excerpt
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import Target
from oxynb.runtime.run import Run
from oxynb.store.prompts import version_id
from oxynb.store.tagging import JUDGING, tagged

BUDGET = 300
BATCH = 4  # training items that one reflection reads
FEWEST_FORKS, MOST_FORKS = 10, 30  # for blaming one run

Texts = dict[str, str]  # as gepa has a candidate: by the target's name


class _Halt(BaseException):
    """Passes through gepa, which swallows an Exception and then returns the first prompt."""


def optimize(
    mas: MAS,
    name: str,
    data: Data,
    *,
    components: Iterable[str] | None = None,
    scorer: Scorer | str | Callable[..., Any] = "exact",
    budget: int = BUDGET,
    llm: str = DEFAULT_MODEL,
    validation: Data | None = None,
    test: Data | None = None,
    seed: int = 0,
    concurrency: int = CONCURRENCY,
    progress: bool = True,
    blame: Ranking | bool = False,
) -> Proposal:
    """Search for better prompts or descriptions for `components`, by running `name` on `data`.

    `components` defaults to `name` alone. The model `llm` reads the runs that went wrong, and
    rewrites the texts. `data` is split into training, validation and test sets, unless you give
    `validation` and `test`. `seed` sets the split and the search. `budget` counts all runs and
    rewrites. `scorer`, `concurrency` and `progress` are as for `evaluate`.

    With `blame`, the search first finds which text caused a failure, and rewrites only that text.
    It does so with forks in which `llm` takes a turn, and these count as runs. Pass a ranking from
    `blame` to save making the first forks.
    """
    parts = split_three_ways(mas, data, validation, test, seed)
    search = Search(mas, name, components, parts, as_scorer(scorer), budget, llm, seed, concurrency)
    if blame:
        search.use_blame(blame)
    with progress_bar(f"Optimising {name}", shown=progress) as show:
        return search.finish(lambda p: show(p.spent, budget, f"{len(p.candidates)} candidates"))


def split_three_ways(
    mas: MAS, data: Data, validation: Data | None, test: Data | None, seed: int
) -> list[Dataset]:
    """Training, validation and test data, of which no two share an input."""
    given = [None if each is None else as_dataset(mas, each) for each in (validation, test)]
    train, missing = as_dataset(mas, data), given.count(None)
    train, *made = (
        train.split(*[(0.7, 0.3), (0.5, 0.25, 0.25)][missing - 1], seed=seed)
        if missing
        else [train]
    )
    parts = [train, *(made.pop(0) if each is None else each for each in given)]
    keys = [{input_key(item.input) for item in part} for part in parts]
    if shared := (keys[0] & keys[1]) | (keys[0] & keys[2]) | (keys[1] & keys[2]):
        raise InvalidValue(
            f"The training, validation and test data share {len(shared):,} inputs, such as "
            f"{excerpt(min(shared), 60)!r}. data.split(0.5, 0.25, 0.25) keeps them apart."
        )
    if not all(parts):
        raise InvalidValue(
            "There are too few items to train, validate and test on. Give 4 or more."
        )
    return parts


class Search:
    """One run of the optimiser. It is gepa's adapter too."""

    def __init__(
        self,
        mas: MAS,
        name: str,
        components: Iterable[str] | None,
        data: Sequence[Dataset],
        scorer: Scorer,
        budget: int,
        llm: str,
        seed: int = 0,
        concurrency: int = CONCURRENCY,
    ) -> None:
        require("optimize", "The optimiser")
        threads.refuse_on_loop("optimize", "a plain `def`, which runs in a thread")
        mas.definitions().check(name)
        named = [components] if isinstance(components, str) else components or [name]
        self._targets = {str(target := target_of(mas, each)): target for each in named}
        for target in self._targets.values():
            if target.name not in reachable(mas.definitions(), name) or target.part == "examples":
                raise InvalidValue(f"A run of {name!r} makes no use of a text of {str(target)!r}.")
        if mas[llm].kind != "llm" or mas[llm].practice:
            raise InvalidValue(
                f"{llm!r} cannot rewrite a prompt, since it is not a language model. "
                "Name one with llm=, or --llm."
            )
        self._train, self._validation, self._test = data
        self._batch = min(BATCH, len(self._train))
        least = 2 * (len(self._validation) + len(self._test) + self._batch) + len(self._targets)
        if whole_number(budget, 1, "budget") < least:
            raise InvalidValue(
                f"A budget of {budget:,} runs cannot try even one candidate on this data. "
                f"Give at least {least:,}, or fewer items."
            )
        self._mas, self._scorer, self._llm = mas.on_trial({}), scorer, llm
        self._seed, self._concurrency = seed, concurrency
        self._limit = budget - 2 * len(self._test)  # the rest is kept for the test
        self._hidden = {input_key(item.input) for part in data[1:] for item in part}
        self._seen: dict[tuple[Any, int], tuple[float, str]] = {}
        self._parents: dict[Any, Texts] = {}
        self._comments: list[str] = []
        self._rewrites = self._unusable = self._rounds = self._last_paid = 0
        self._last_reply = ""
        self._tell: Callable[[Proposal], object] = lambda proposal: None
        self._credits: dict[Any, Credit] | None = None  # by candidate, if it goes by blame
        self._ranked: Sequence[Verdict] = ()
        self._failures: dict[Any, list[tuple[Run, Item]]] = {}  # by candidate: not blamed yet
        self.proposal = Proposal(name, mas, budget)

    def use_blame(self, ranking: Ranking | bool) -> None:
        if not isinstance(ranking, (Ranking, bool)):
            raise InvalidValue("blame= takes True, or what blame gives for a report.")
        self._credits, self._ranked = {}, getattr(ranking, "verdicts", ())

    def finish(self, on_progress: Callable[[Proposal], object]) -> Proposal:
        from gepa.api import optimize as search

        self._tell, proposal, mas = on_progress, self.proposal, self._mas
        first = {key: text_in_force(mas, target) for key, target in self._targets.items()}
        if isinstance(mas.bank, Bank):
            names = {proposal.name, *(target.name for target in self._targets.values())}
            self._comments = reflection.comments_on(mas.bank, names, self._hidden)
            for key, text in first.items():
                mas.bank.prompt_store.add(self._targets[key], text)
        items: Any = list(self._train)
        try:
            search(
                first,
                items,
                list(self._validation),
                adapter=self,  # type: ignore[arg-type]
                reflection_minibatch_size=self._batch,
                module_selector=self._choose,  # type: ignore[arg-type]
                stop_callbacks=self._should_stop,  # type: ignore[arg-type]
                logger=self,
                seed=self._seed,
            )
        except _Halt as halt:
            if halt.__cause__ is not None:
                raise halt.__cause__ from None
        if self._unusable and self._unusable == self._rewrites:
            raise OxyError(
                f"{self._llm!r} gave no usable text in {self._rewrites} tries. Choose a stronger "
                f"model with llm=, or --llm. It last said: {excerpt(self._last_reply, 200)}"
            )
        if self._unusable:
            proposal.notes.append(f"{self._unusable} of {self._rewrites} rewrites were unusable.")
        if not self._rewrites:
            proposal.notes.append("No training run went wrong, so there was nothing to learn from.")
        if self._credits is not None:
            verdicts = [each for credit in self._credits.values() for each in credit.verdicts]
            proposal.notes.append(summary(verdicts, self._targets.values()))
        as_it_was = proposal.candidates[0].texts
        proposal.before = proposal.after = self._run(as_it_was, self._test, keep=True)
        if proposal.best.number:
            proposal.after = self._run(proposal.best.texts, self._test, keep=True)
        return proposal

    def _run(self, texts: Mapping[Target, str], data: Dataset, *, keep: bool = False) -> Report:
        proposal, start = self.proposal, self.proposal.spent
        trial = self._mas.on_trial(texts)
        job = Evaluation(trial, proposal.name, data, self._scorer, hidden=self._hidden)

        def tell(done: int, *_: object) -> None:
            proposal.spent = start + done
            self._tell(proposal)

        if keep:
            job.keep_in_bank(fresh=True)
        report = job.finish(tell, self._concurrency)
        tell(len(report.rows))
        proposal.tokens += report.tokens
        proposal.uncounted += report.uncounted
        return report

    def _afford(self, runs: int) -> None:
        if self.proposal.spent + runs > self._limit:
            raise _Halt
        self._last_paid = self._rounds

    # What gepa calls.

    def log(self, message: str) -> None:
        """Its own account would only repeat the proposal's."""

    def _should_stop(self, state: object) -> bool:
        self._rounds += 1
        # A round is free where all its runs have been made before, and went right.
        idle = self._rounds - self._last_paid > 2 + 2 * len(self._train) / self._batch
        room = self._limit - self.proposal.spent
        return idle or room < len(self._validation) + self._batch + 1

    def _choose(self, *told: Any) -> list[str]:
        """All at once, then each alone. Faults that hide each other are mended only together."""
        keys = list(self._targets)
        try:
            if self._credits is not None and (key := self._credit_for(told[-1]).choose()):
                return [key]
        except Exception as error:
            raise _Halt from error
        turn = self._rounds % (2 * len(keys))
        return keys if turn % 2 else [keys[turn // 2]]

    def _credit_for(self, candidate: Texts) -> Credit:
        assert self._credits is not None
        if (key := tuple(candidate.items())) not in self._credits:
            self._credits[key] = Credit(self._targets, self._hidden)
            self._credits[key].add(() if key in self._parents else self._ranked)
        credit, proposal = self._credits[key], self.proposal
        room = self._limit - proposal.spent - len(self._validation) - self._batch - 1
        if credit.wants_more and self._failures.get(key) and room >= FEWEST_FORKS:
            run, item = self._failures[key].pop()
            system = self._mas.on_trial({self._targets[k]: text for k, text in candidate.items()})
            goal, forks = Goal(item, self._scorer), min(room, MOST_FORKS)
            asked = Inquiry(system, run, goal, llm=self._llm, budget=forks, hidden=self._hidden)
            Job([asked], asked.verdict, self._concurrency).wait(progress=False)
            credit.add([asked.verdict])
            for trial in asked.verdict.trials:
                proposal.spent += 1
                proposal.tokens += trial.usage.total_tokens
                proposal.uncounted += trial.uncounted
        return credit

    def evaluate(self, batch: list[Item], candidate: Texts, capture_traces: bool = False) -> Any:
        from gepa.core.adapter import EvaluationBatch

        try:
            results = self._results(batch, candidate)
        except Exception as error:
            raise _Halt from error
        scores, accounts = map(list, zip(*results, strict=True))
        return EvaluationBatch(accounts, scores, accounts if capture_traces else None)

    def _results(self, batch: list[Item], candidate: Texts) -> list[tuple[float, str]]:
        proposal, key = self.proposal, tuple(candidate.items())
        texts = {self._targets[name]: text for name, text in candidate.items()}
        unseen = {id(item): item for item in batch if (key, id(item)) not in self._seen}
        if new := list(unseen.values()):
            self._afford(len(new))
            report = self._run(
                texts, Dataset(self._train.name, self._train.version, new, self._train.owner)
            )
            if not proposal.candidates and len(report.failures) == len(new) and _is_down(report):
                raise OxyError(
                    f"Every run failed, in a way that no prompt can mend: {report.rows[0].error}"
                )
            for item, row in zip(new, report.rows, strict=True):
                run = report.run(row)
                self._seen[key, id(item)] = row.score, reflection.account(item, row, run)
                is_hidden = input_key(item.input) in self._hidden
                if self._credits is not None and row.score < 1 and not is_hidden:
                    self._failures.setdefault(key, []).append((run, item))
        results = [self._seen[key, id(item)] for item in batch]
        known = {tuple(each.texts.values()): each.number for each in proposal.candidates}
        if batch[0] is self._validation[0] and tuple(texts.values()) not in known:
            parent = known.get(tuple(self._parents.get(key, {}).values()))
            score = sum(score for score, _ in results) / len(results)
            proposal.add_candidate(texts, parent, score)
            self._tell(proposal)
        return results

    def make_reflective_dataset(self, candidate: Texts, batch: Any, keys: list[str]) -> Any:
        worst_first = sorted(zip(batch.scores, batch.trajectories, strict=True))
        accounts = [account for _, account in worst_first]
        credit = (self._credits or {}).get(tuple(candidate.items()))
        return {
            key: [{"account": each} for each in (credit.accounts(key) if credit else []) + accounts]
            for key in keys
        }

    def propose_new_texts(self, candidate: Texts, accounts: Any, keys: list[str]) -> Texts:
        try:
            new = {
                k: self._rewrite(k, candidate[k], [a["account"] for a in accounts[k]]) for k in keys
            }
        except Exception as error:
            raise _Halt from error
        self._parents.setdefault(tuple((candidate | new).items()), candidate)
        return new

    def _rewrite(self, key: str, text: str, accounts: list[str]) -> str:
        target, new = self._targets[key], None
        for as_json in (False, True):
            self._afford(1)
            self.proposal.spent += 1
            request = reflection.request_for(
                target, text, accounts, self._comments, as_json=as_json
            )
            with tagged(JUDGING):
                run = self._mas.run(self._llm, request)
            if run.error is not None:
                raise OxyError(f"The model {self._llm!r} failed to rewrite {key!r}. {run.error}")
            self.proposal.tokens += run.usage.total_tokens
            self.proposal.uncounted += run.uncounted
            self._last_reply = str(run.output)
            if (new := reflection.text_in(self._last_reply, text)) is not None:
                break
        self._rewrites += 1
        self._unusable += new is None
        if new is not None and isinstance(bank := self._mas.bank, Bank):
            bank.prompt_store.add(target, new, self.proposal.origin, version_id(target, text))
        return new or text


def _is_down(report: Report) -> bool:
    return all((row.error or "").startswith("ModelError") for row in report.rows)
