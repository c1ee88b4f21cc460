"""The magics that measure a system and improve it."""

from __future__ import annotations

from IPython.display import display

from oxynb.aspects.budget import Budget
from oxynb.base.errors import InvalidValue
from oxynb.evolve.evaluation import CONCURRENCY, evaluate
from oxynb.evolve.finetuning.finetune import finetune
from oxynb.evolve.finetuning.settings import BASE, METHODS
from oxynb.evolve.optimiser import BUDGET, Search, split_three_ways
from oxynb.evolve.rewards import reward, rewards_of
from oxynb.evolve.rounds import improve
from oxynb.evolve.versions import prompts
from oxynb.magics.cells import OUT, given, keep, refuse
from oxynb.magics.command import Cell, command, flag, variable
from oxynb.magics.lookup import find_data
from oxynb.magics.notebook import current
from oxynb.magics.scoring import SCORING, all_scorers, one_scorer
from oxynb.notebook.evolution import showing_live
from oxynb.notebook.hosts import current_host
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.views.evolution.prompts import as_cell

_DATA = "a dataset's name, or a variable"
_REWRITING = (
    flag(
        "--budget", type=int, default=BUDGET, metavar="RUNS", help=f"never more (default: {BUDGET})"
    ),
    flag("--llm", metavar="NAME", default=DEFAULT_MODEL, help="the model that rewrites"),
)
_BASE = flag("--base", metavar="MODEL", help=f"on Hugging Face, or a folder (default: {BASE})")


@command(
    "eval",
    flag("name"),
    flag("--data", required=True, help=_DATA),
    *SCORING,
    flag("--repeats", type=int, metavar="N"),
    flag("--concurrency", type=int, metavar="N", help=f"(default: {CONCURRENCY})"),
    flag("--budget", type=int, metavar="RUNS"),
    flag("--tokens", type=int, metavar="N", help="a budget in tokens"),
    flag("--cost", type=float, metavar="DOLLARS", help="a budget in US dollars"),
    flag("--executor", metavar="VARIABLE", help="a Dask Client"),
    flag("--fresh", action="store_true", help="do not carry on one that was cut short"),
    OUT,
    example="%oxy eval router --data tickets -o before",
)
def score(cell: Cell) -> None:
    """Score a component on a dataset. Run it again to carry on after an interrupt.

    --scorer and --judge may be given several times, and all are reported.
    """
    args, settings = cell.args, given(cell, "repeats", "concurrency", "budget", "fresh")
    if limits := given(cell, "tokens", "cost"):
        if args.budget is not None:
            raise InvalidValue("Give a budget in runs, or in tokens and dollars, not both.")
        settings["budget"] = Budget(**limits)
    if args.executor:
        settings["executor"] = variable(cell.shell, args.executor)
    data = find_data(cell.shell, args.data)
    display(keep(cell, evaluate(current(), args.name, data, scorer=all_scorers(cell), **settings)))


@command(
    "reward",
    flag("name", nargs="?", help="without one, the rewards are listed"),
    *SCORING,
    flag("--rate", type=float, metavar="SHARE", help="such as 0.1"),
    flag("--past", action="store_true", help="score the stored runs too"),
    flag("--stop", action="store_true", help="end this component's rewards"),
    example='%oxy reward support --judge "It is polite, and answers the question."',
)
def attach(cell: Cell) -> None:
    """Score a component's calls as they reach the bank, with a judge or a function."""
    args, mas = cell.args, current()
    for scorer in all_scorers(cell) if args.name and (args.scorer or args.judge) else ():
        made = reward(mas, args.name, scorer, **given(cell, "rate", "past"))
        if args.past:
            made.wait()
    attached = [each for each in rewards_of(mas) if args.name in (None, each.name)]
    for each in attached if args.stop else ():
        each.stop()
    lines = [f"{each}{' It is stopped.' * args.stop}" for each in attached]
    print("\n".join(lines) or "No reward is attached. Give a --judge, or a function as --scorer.")


@command(
    "prompts",
    flag("name", help="an agent; or a tool, NAME:description or NAME:model"),
    flag(
        "--diff", nargs="+", metavar="VERSION", help="from one to another, or to the one that runs"
    ),
    flag("--promote", metavar="VERSION"),
    flag("--roll-back", action="store_true", help="undo the latest promotion"),
    flag("--cell", action="store_true", help="put the prompt that runs into a new cell"),
    example="%oxy prompts router --promote 3",
)
def history(cell: Cell) -> None:
    """Show the versions of a prompt, with their scores; promote one, or roll back."""
    args = cell.args
    versions = prompts(current(), args.name)
    if args.diff:
        print(versions.diff(*args.diff[:2]) or "They are the same.")
    elif args.promote or args.roll_back:
        now = versions.promote(args.promote) if args.promote else versions.roll_back()
        print(f"{now} runs now{', as it is defined' * (now == versions.defined)}.")
    elif args.cell:
        text = versions.active.text
        source = as_cell(versions.target, text, current_host().history())
        cell.shell.set_next_input(source or f"{text!r}")
    else:
        display(versions)


@command(
    "optimize",
    flag("names", nargs="+", metavar="NAME", help="agents, tools, or NAME:description"),
    flag("--data", required=True, help=_DATA),
    flag("--run", metavar="NAME", help="what the data is given to (default: the first name)"),
    flag("--validation", metavar="DATA", help="(default: a quarter of --data)"),
    flag("--test", metavar="DATA", help="(default: a quarter of --data)"),
    *SCORING,
    *_REWRITING,
    flag("--seed", type=int, default=0, metavar="N"),
    flag("--blame", action="store_true", help="find the text at fault, and rewrite only that"),
    flag("--ranking", metavar="VARIABLE", help="the same, from what %%oxy blame gave for a report"),
    OUT,
    example="%oxy optimize router helper --data tickets --budget 400",
)
def search(cell: Cell) -> None:
    """Search for better prompts and descriptions. Nothing changes until you accept them."""
    args, mas = cell.args, current()
    train, validation, test = (
        word and find_data(cell.shell, word) for word in (args.data, args.validation, args.test)
    )
    parts = split_three_ways(mas, train, validation, test, args.seed)
    root = args.run or args.names[0].removesuffix(":description")
    job = Search(mas, root, args.names, parts, one_scorer(cell), args.budget, args.llm, args.seed)
    if args.blame or args.ranking:
        job.use_blame(variable(cell.shell, args.ranking) if args.ranking else True)
    with showing_live(keep(cell, job.proposal)):
        job.finish(lambda proposal: None)


@command(
    "finetune",
    flag("name", help="an agent"),
    flag("--data", help=f"{_DATA} (default: the approved samples)"),
    flag("--test", metavar="DATA", help="(default: a fifth of --data, at most 200 requests)"),
    _BASE,
    *SCORING,
    flag("--method", choices=METHODS, help="dpo is for preferences (default: sft)"),
    flag("--epochs", type=float, metavar="N", help="(default: 1 to 5, by the size of the data)"),
    flag("--learning-rate", type=float, metavar="RATE"),
    flag("--rank", type=int, metavar="N", help="of the LoRA (default: 16)"),
    flag("--batch-size", type=int, metavar="ROWS", help="(default: 8)"),
    flag("--context", type=int, metavar="TOKENS", help="the window (default: 4096)"),
    flag("--seed", type=int, metavar="N"),
    flag("--practice", action="store_true", help="learn from the practice model's output too"),
    flag("--edited", action="store_true", help="and from turns after an edited tool result"),
    flag("--fresh", action="store_true", help="do not carry on an earlier training"),
    OUT,
    example="%oxy finetune router --data tickets",
)
def tune(cell: Cell) -> None:
    """Train a small local model to do an agent's work. Nothing changes until you accept it.

    Run it again to carry on after an interrupt.
    """
    args = cell.args
    data, test = (word and find_data(cell.shell, word) for word in (args.data, args.test))
    settings = given(cell, "base", "method", "epochs", "learning_rate", "rank", "batch_size")
    settings |= given(cell, "context", "seed", "practice", "edited", "fresh")
    proposal = finetune(current(), args.name, data, test=test, scorer=one_scorer(cell), **settings)
    display(keep(cell, proposal))


@command(
    "evolve",
    flag("name"),
    flag("--data", help=f"{_DATA} (default: the approved samples)"),
    *SCORING,
    flag("--optimize", action="store_true", help="search for a better prompt too"),
    *_REWRITING,
    flag("--finetune", action="store_true", help="train a small local model too"),
    _BASE,
    flag("--pool", metavar="DATASET", help="unlabelled inputs, for the classifier"),
    OUT,
    example="%oxy evolve router --data tickets",
)
def one_round(cell: Cell) -> None:
    """Weigh the ways to learn from what was approved, and offer to promote one."""
    args = cell.args
    data = args.data and find_data(cell.shell, args.data)
    if not args.finetune:
        refuse(cell, "needs --finetune", "base")
    settings = given(cell, "optimize", "budget", "llm", "finetune", "base", "pool")
    display(keep(cell, improve(current(), args.name, data, scorer=one_scorer(cell), **settings)))
