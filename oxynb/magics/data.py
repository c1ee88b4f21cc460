"""The magics for datasets and for collections of knowledge."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from IPython.display import display

from oxynb.bank.flags import IMPORT_FLAGS, values
from oxynb.base.errors import InvalidValue
from oxynb.datasets.store import versions
from oxynb.magics.cells import OUT, define, given, keep
from oxynb.magics.command import Cell, command, flag
from oxynb.magics.lookup import KEEP_PROMPT, bank, find_run
from oxynb.records.values import excerpt
from oxynb.retrieval.collection import collections
from oxynb.retrieval.embedder import Embedder


@command(
    "dataset",
    flag("name", nargs="?", help="NAME or NAME@VERSION; without one, they are listed"),
    flag("source", nargs="?", help="a file, or a variable that holds a DataFrame or dicts"),
    *IMPORT_FLAGS,
    flag("--approved", nargs="?", const="", metavar="COMPONENT", help="make it of those samples"),
    flag(
        "--turns",
        nargs="+",
        metavar="RUN_OR_NODE",
        help="a run and any of its models' nodes, or a list of runs. --expected is the reply",
    ),
    KEEP_PROMPT,
    OUT,
    example="%oxy dataset tickets tickets.csv --input text --expected team -o data",
)
def dataset(cell: Cell) -> None:
    """Import a dataset, make one of approved samples or of models' turns, or show one."""
    args = cell.args
    if args.name is None:
        lines = [
            f"{v['name']}@{v['version']}: {v['length']:,} items, from {v['origin']}"
            for v in versions(bank().database)
        ]
        print(
            "\n".join(lines) or "There is no dataset yet. %oxy help dataset says how to make one."
        )
        return
    if sum(each is not None for each in (args.source, args.approved, args.turns)) > 1:
        raise InvalidValue("Give one of a source, --approved and --turns.")
    if args.keep_prompt and not args.turns:
        raise InvalidValue("--keep-prompt goes with --turns.")
    if args.turns:
        first, *nodes = args.turns
        turns = cell.shell.user_ns.get(first)  # such as what bank.runs gives
        if nodes or not isinstance(turns, list):
            run = find_run(cell.shell, first)
            turns = [run.node(word) for word in nodes] or [run]
        data = bank().add_turns(
            args.name, *turns, expected=args.expected, keep_prompt=args.keep_prompt
        )
    elif args.approved is not None:
        data = bank().make_dataset(
            args.name, component=args.approved or None, expected=args.expected
        )
    elif args.source is not None:
        source: Any = args.source
        if not Path(source).exists():
            source = cell.shell.user_ns.get(source, source)
        data = bank().import_dataset(args.name, source, **values(args, IMPORT_FLAGS))
    else:
        data = bank().dataset(args.name)
    display(keep(cell, data))


@command(
    "knowledge",
    flag("name", nargs="?", help="without one, the collections are listed"),
    flag("paths", nargs="*", default=(), help="files or folders: text, Markdown, HTML, PDF, .docx"),
    flag("--source", metavar="NAME", help="what the cell's body is cited as"),
    flag("--approved", nargs="?", const="", metavar="COMPONENT", help="add those samples"),
    flag("--remove", metavar="SOURCE"),
    flag("--search", metavar="TEXT", help="show what an agent would be given"),
    flag("--memory", action="store_true", help="define tools to remember and recall, as `name`"),
    body="optional",
    example="%oxy knowledge handbook docs/\n%oxy agent helper --knowledge handbook",
)
def knowledge(cell: Cell) -> None:
    """Fill a collection from files, from the cell's body or from samples; or search it."""
    args = cell.args
    if args.name is None:
        lines = [f"{name}: {n:,} passages" for name, n in collections(bank().database).items()]
        print("\n".join(lines) or "There is no collection yet. %oxy help knowledge says how.")
        return
    collection = bank().knowledge(args.name)
    if args.remove:
        collection.remove(args.remove)
    if args.paths:
        collection.add(*args.paths)
    if cell.body.strip():  # under a fixed name, so that an edited cell replaces its old text
        if (source := args.source or args.name) in collection.sources():
            print(f"This replaces the text from {source!r}. Another --source would keep both.")
        collection.add_text(cell.body, source)
    if args.approved is not None:
        collection.add_samples(args.approved or None)
    if args.memory:
        define(collection.tools())
    elif args.search:
        found = collection.search(args.search)
        lines = [f"[{n}] {p.citation}\n    {excerpt(p.text, 200)}" for n, p in enumerate(found, 1)]
        print("\n".join(lines) or "Nothing matches.")
    else:
        sources = collection.sources()
        listed = excerpt(", ".join(sources), 200) or "nothing"
        print(f"Passages in {args.name!r}: {sum(sources.values()):,}, from {listed}.")


@command(
    "embedder",
    flag("model", nargs="?", help="local, off, a fastembed model, or the server's"),
    flag("--base-url", metavar="URL", help="an OpenAI-compatible server"),
    flag("--api-key-env", metavar="VARIABLE"),
    example="%oxy embedder nomic-embed-text --base-url http://localhost:11434/v1",
)
def embedder(cell: Cell) -> None:
    """Choose what lets knowledge and examples be found by meaning, as well as by words."""
    model, settings = cell.args.model, given(cell, "base_url", "api_key_env")
    if settings and model in (None, "local", "off"):
        raise InvalidValue("Name the server's model, as in %oxy embedder MODEL --base-url URL.")
    if model is not None:
        bank().embedder = (
            model == "local" if model in ("local", "off") else Embedder(model, **settings)
        )
    print(f"Search goes by words{f', and by {found}' if (found := bank().embedder) else ' alone'}.")
