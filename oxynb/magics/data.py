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
    flag("name", nargs="?", help="NAME or NAME@VERSION; leave it out to list the datasets"),
    flag(
        "source",
        nargs="?",
        help="the file to import, or a variable that holds a DataFrame or dicts",
    ),
    *IMPORT_FLAGS,
    flag(
        "--approved",
        nargs="?",
        const="",
        metavar="COMPONENT",
        help="use the approved samples, or only this component's; --expected then names the "
        "annotation field to expect",
    ),
    flag(
        "--turns",
        nargs="+",
        metavar="RUN_OR_NODE",
        help="add model turns: a run and any of its model nodes, or a variable that holds a "
        "list of runs; --expected is then the right reply",
    ),
    KEEP_PROMPT,
    OUT,
    example="%oxy dataset tickets tickets.csv --input text --expected team -o data",
)
def dataset(cell: Cell) -> None:
    """Create a dataset from a table, approved samples or model turns, or show a dataset."""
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
    flag("name", nargs="?", help="the collection; leave it out to list the collections"),
    flag(
        "paths",
        nargs="*",
        default=(),
        help="files or folders to add: text, Markdown, HTML, PDF or .docx",
    ),
    flag(
        "--source",
        metavar="NAME",
        help="the name that the cell's body is cited by (default: the collection's name)",
    ),
    flag(
        "--approved",
        nargs="?",
        const="",
        metavar="COMPONENT",
        help="add the approved samples, or only this component's",
    ),
    flag("--remove", metavar="SOURCE", help="remove the passages that came from this source"),
    flag(
        "--search",
        metavar="TEXT",
        help="show the passages that an agent would be given for this text",
    ),
    flag(
        "--memory",
        action="store_true",
        help="define a toolset, named after the collection, with the tools remember and recall",
    ),
    body="optional",
    example="%oxy knowledge handbook docs/\n%oxy agent helper --knowledge handbook",
)
def knowledge(cell: Cell) -> None:
    """Add documents to a knowledge collection, or search the collection.

    The documents can be files, approved samples or the cell's body.
    """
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
    flag(
        "model",
        nargs="?",
        help="local, off, a fastembed model or the server's model; leave it out to show the "
        "current choice",
    ),
    flag("--base-url", metavar="URL", help="the address of an OpenAI-compatible server"),
    flag(
        "--api-key-env",
        metavar="VARIABLE",
        help="the environment variable that holds the server's API key",
    ),
    example="%oxy embedder nomic-embed-text --base-url http://localhost:11434/v1",
)
def embedder(cell: Cell) -> None:
    """Choose the embedding model, which lets knowledge and examples be searched by meaning."""
    model, settings = cell.args.model, given(cell, "base_url", "api_key_env")
    if settings and model in (None, "local", "off"):
        raise InvalidValue("Name the server's model, as in %oxy embedder MODEL --base-url URL.")
    if model is not None:
        bank().embedder = (
            model == "local" if model in ("local", "off") else Embedder(model, **settings)
        )
    print(f"Search goes by words{f', and by {found}' if (found := bank().embedder) else ' alone'}.")
