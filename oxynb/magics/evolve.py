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
        "--budget",
        type=int,
        default=BUDGET,
        metavar="RUNS",
        help=f"the limit on the search's runs and rewrites (default: {BUDGET})",
    ),
    flag(
        "--llm",
        metavar="NAME",
        default=DEFAULT_MODEL,
        help="the model that rewrites the prompts (default: the model named default)",
    ),
)
_BASE = flag(
    "--base",
    metavar="MODEL",
    help=f"the model to fine-tune: a name on Hugging Face, or a folder (default: {BASE})",
)


@command(
    "eval",
    flag("name", help="the component to evaluate"),
    flag("--data", required=True, help=_DATA),
    *SCORING,
    flag("--repeats", type=int, metavar="N", help="how many times to run each item (default: 1)"),
    flag(
        "--concurrency",
        type=int,
        metavar="N",
        help=f"how many items run at once (default: {CONCURRENCY})",
    ),
    flag("--budget", type=int, metavar="RUNS", help="the most runs to make (default: no limit)"),
    flag("--tokens", type=int, metavar="N", help="a token budget for the whole evaluation"),
    flag(
        "--cost",
        type=float,
        metavar="DOLLARS",
        help="a budget in US dollars for the whole evaluation",
    ),
    flag("--executor", metavar="VARIABLE", help="a Dask Client, whose workers make the runs"),
    flag(
        "--fresh",
        action="store_true",
        help="start again, instead of resuming an interrupted evaluation",
    ),
    OUT,
    example="%oxy eval router --data tickets -o before",
)
def score(cell: Cell) -> None:
    """Score a component on a dataset.

    You can give --scorer and --judge several times, and every score is reported. To resume an
    interrupted evaluation, run the cell again.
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
    flag("name", nargs="?", help="the component to score; leave it out to list the rewards"),
    *SCORING,
    flag(
        "--rate",
        type=float,
        metavar="SHARE",
        help="the share of calls to score, such as 0.1 (default: 1)",
    ),
    flag("--past", action="store_true", help="also score the runs that are already stored"),
    flag("--stop", action="store_true", help="stop this component's rewards"),
    example='%oxy reward support --judge "It is polite, and answers the question."',
)
def attach(cell: Cell) -> None:
    """Score a component's calls automatically as they reach the bank.

    Give a rubric as --judge, or a function as --scorer.
    """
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
    flag(
        "name",
        help="an agent, for its prompt; a tool or NAME:description, for a description; "
        "NAME:examples, NAME:classifier or NAME:model, for what a round or fine-tuning added",
    ),
    flag(
        "--diff",
        nargs="+",
        metavar="VERSION",
        help="compare two versions, or one version with the version in use",
    ),
    flag("--promote", metavar="VERSION", help="put this version in use"),
    flag("--roll-back", action="store_true", help="undo the latest promotion"),
    flag("--cell", action="store_true", help="copy the prompt that is in use into a new cell"),
    example="%oxy prompts router --promote 3",
)
def history(cell: Cell) -> None:
    """Show the versions of a prompt with their scores, promote a version, or roll back."""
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
    flag(
        "names",
        nargs="+",
        metavar="NAME",
        help="what to rewrite: agents, tools or NAME:description",
    ),
    flag("--data", required=True, help=_DATA),
    flag(
        "--run",
        metavar="NAME",
        help="the component that is run on the data (default: the first name)",
    ),
    flag(
        "--validation",
        metavar="DATA",
        help="the validation set, which picks the best candidate (default: a quarter of --data)",
    ),
    flag("--test", metavar="DATA", help="the held-out test set (default: a quarter of --data)"),
    *SCORING,
    *_REWRITING,
    flag(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="the random seed for the split and the search (default: 0)",
    ),
    flag(
        "--blame",
        action="store_true",
        help="use blame to find the text at fault, and rewrite only that text",
    ),
    flag(
        "--ranking",
        metavar="VARIABLE",
        help="like --blame, but reuse the ranking that blame returned for a report",
    ),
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
    flag("name", help="the agent to train a model for"),
    flag("--data", help=f"{_DATA} (default: the approved samples)"),
    flag(
        "--test",
        metavar="DATA",
        help="the held-out test set (default: a fifth of --data, at most 200 requests)",
    ),
    _BASE,
    *SCORING,
    flag(
        "--method",
        choices=METHODS,
        help="sft learns from right answers, and dpo from preferences (default: sft)",
    ),
    flag(
        "--epochs",
        type=float,
        metavar="N",
        help="passes over the data (default: 1 to 5, more for less data)",
    ),
    flag(
        "--learning-rate",
        type=float,
        metavar="RATE",
        help="the learning rate (default: chosen from the model's size and the method)",
    ),
    flag("--rank", type=int, metavar="N", help="the rank of the LoRA adapter (default: 16)"),
    flag(
        "--batch-size", type=int, metavar="ROWS", help="the rows in each training step (default: 8)"
    ),
    flag("--context", type=int, metavar="TOKENS", help="the context window (default: 4096)"),
    flag(
        "--seed",
        type=int,
        metavar="N",
        help="the random seed for the row order and the initial weights (default: 0)",
    ),
    flag("--practice", action="store_true", help="also learn from the practice model's output"),
    flag(
        "--edited",
        action="store_true",
        help="also learn from turns that follow an edited tool result",
    ),
    flag(
        "--fresh", action="store_true", help="start again, instead of resuming an earlier training"
    ),
    OUT,
    example="%oxy finetune router --data tickets",
)
def tune(cell: Cell) -> None:
    """Fine-tune a small local model for an agent. Nothing changes until you accept it.

    To resume an interrupted training, run the cell again.
    """
    args = cell.args
    data, test = (word and find_data(cell.shell, word) for word in (args.data, args.test))
    settings = given(cell, "base", "method", "epochs", "learning_rate", "rank", "batch_size")
    settings |= given(cell, "context", "seed", "practice", "edited", "fresh")
    proposal = finetune(current(), args.name, data, test=test, scorer=one_scorer(cell), **settings)
    display(keep(cell, proposal))


@command(
    "evolve",
    flag("name", help="the agent to improve"),
    flag("--data", help=f"the data to measure on: {_DATA} (default: the approved samples)"),
    *SCORING,
    flag("--optimize", action="store_true", help="also search for a better prompt"),
    *_REWRITING,
    flag("--finetune", action="store_true", help="also fine-tune a small local model"),
    _BASE,
    flag(
        "--pool", metavar="DATASET", help="unlabelled inputs, which the classifier also learns from"
    ),
    OUT,
    example="%oxy evolve router --data tickets",
)
def one_round(cell: Cell) -> None:
    """Measure several ways to learn from the approved samples, and propose one to accept."""
    args = cell.args
    data = args.data and find_data(cell.shell, args.data)
    if not args.finetune:
        refuse(cell, "needs --finetune", "base")
    settings = given(cell, "optimize", "budget", "llm", "finetune", "base", "pool")
    display(keep(cell, improve(current(), args.name, data, scorer=one_scorer(cell), **settings)))
