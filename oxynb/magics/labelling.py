"""The magics that collect samples, and have them annotated and reviewed."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.labelling.templates import Template
from oxynb.magics import cells
from oxynb.magics.cells import given
from oxynb.magics.command import Cell, command, flag
from oxynb.magics.learning import TEST, learning_of
from oxynb.magics.lookup import RUN, bank, find_run
from oxynb.magics.notebook import current
from oxynb.notebook.workbench import show_workbench

_QUEUE = (
    flag("name", nargs="?", help="only this component's samples (default: all)"),
    flag("--template", metavar="NAME", help="only the samples that use this template"),
    flag(
        "--author", metavar="NAME", help="the name to record your work under (default: your login)"
    ),
)


def _condition(cell: Cell, text: str | None, subject: str) -> Callable[[Any], Any] | None:
    if text is None:
        return None
    try:
        compile(text.strip(), "<condition>", "eval")
        made: Callable[[Any], Any] = eval(f"lambda {subject}: ({text}\n)", cell.shell.user_ns)
    except SyntaxError as error:
        raise InvalidValue(f"{text!r} is not a Python expression: {error.msg}.") from None
    made.__qualname__ = text  # what tells one rule from another
    return made


def _template(name: str) -> Template:
    known = bank().templates()
    if name not in known:
        raise NotFound(f"There is no template {name!r}.{did_you_mean(name, known)}")
    return known[name]


def _queue(cell: Cell) -> dict[str, Any]:
    if cell.args.template:
        _template(cell.args.template)
    return given(cell, "name", "template")


@command(
    "collect",
    flag("name", nargs="?", help="the component whose calls to collect (default: whole runs)"),
    flag(
        "--status",
        choices=("done", "failed", "denied", "cancelled"),
        help="only calls that end with this status",
    ),
    flag(
        "--rate",
        type=float,
        metavar="SHARE",
        help="the share of matching calls to collect, such as 0.1 (default: 1)",
    ),
    flag(
        "--when",
        metavar="CONDITION",
        help="only calls for which this Python expression on `node` is true; such a rule ends "
        "with the kernel",
    ),
    flag(
        "--template",
        metavar="NAME",
        help="the annotation form: quality (the default), routing, tool-calls or your own",
    ),
    flag(
        "--past",
        action="store_true",
        help="also apply the rule to the runs that are already stored",
    ),
    flag("--run", help=f"make no rule, and queue this run or its node `name`: {RUN}"),
    flag(
        "--against",
        metavar="RUN",
        help="with --run: a second run; the annotator says which is better",
    ),
    flag("--stop", metavar="ID", help="end the rule with this id"),
    example="%oxy collect --status failed\n%oxy collect router --rate 0.1 --template routing",
)
def collect(cell: Cell) -> None:
    """Queue calls for annotation, automatically by a rule or from one run.

    With no arguments, it lists the rules. To collect every run, use --rate 1.
    """
    args, samples = cell.args, bank().samples
    settings = given(cell, "status", "rate", "template")
    if args.run:
        rival = args.against and find_run(cell.shell, args.against)
        run = find_run(cell.shell, args.run)
        samples.add(run, args.name, template=args.template, against=rival)
    elif args.against:
        raise InvalidValue("--against goes with --run.")
    elif args.stop:
        samples.stop(args.stop)
    elif settings or args.name or args.when or args.past:
        is_known = args.name is None or args.name in current().definitions().every_name
        if not (is_known or bank().count(name=args.name)):
            print(f"{args.name!r} is not defined yet.")
        when = _condition(cell, args.when, "node")
        samples.collect(args.name, when=when, past=args.past, **settings)
    for rule in () if args.run else samples.rules():
        print(f"Rule {rule.id} collects {rule}.")
    print(f"Samples pending: {samples.counts()['pending']:,}.")


@command(
    "template",
    flag("name", nargs="?", help="the template's name; leave it out to list the templates"),
    flag("--review", action="store_true", help="its annotations wait for a reviewer's approval"),
    body="optional",
    example="%%oxy template triage --review\nhelpful: rating 1-5 | Did it help?\n"
    "team: label cards, loans\nfaults?: labels rude, slow, wrong\nbetter?: answer",
)
def template(cell: Cell) -> None:
    """Define an annotation form, with one line for each field or with a pydantic model.

    The kinds of field are rating, yes-no, label, labels, text, answer, call, route and a-or-b. A ?
    after a field's name makes it optional. With no body, it shows the template.
    """
    name, declared = cell.args.name, cell.body
    if not declared.strip():
        shown = [_template(name)] if name else [*bank().templates().values()]
    elif not name:
        raise InvalidValue("Name the template, as in %%oxy template triage.")
    else:
        if classes := re.findall(r"^class (\w+)", declared, re.MULTILINE):
            cells.run_body(cell)
            declared = cell.shell.user_ns[classes[-1]]
        shown = [bank().define_template(name, declared, review=cell.args.review)]
    for each in shown:
        kinds = {
            f: "yes-no" if f.choices[:1] and f.choices[0] is False else f.kind for f in each.fields
        }
        fields = ", ".join(f"{f.name}{'?' * (not f.required)} ({kinds[f]})" for f in kinds)
        print(f"{each.name}: {fields}{', with review' * each.review}")


@command(
    "annotate",
    *_QUEUE,
    flag(
        "--again",
        action="store_true",
        help="give a second opinion on samples that others have annotated",
    ),
    flag(
        "--useful",
        action="store_true",
        help="show the most useful samples first, with proposed labels",
    ),
    TEST,
    flag(
        "--with",
        dest="annotator",
        metavar="NAME",
        help="have this component annotate the samples; its work is marked model-labelled",
    ),
    flag(
        "--limit",
        type=int,
        metavar="N",
        help="with --with: the most samples to annotate (default: all)",
    ),
    flag(
        "--approve-if",
        metavar="CONDITION",
        help="with --with: approve an annotation if this Python expression on `sample` is true",
    ),
    example="%oxy annotate\n%oxy annotate --with judge --approve-if 'sample.score == 1'",
)
def annotate(cell: Cell) -> None:
    """Annotate the pending samples in the workbench, or have a component annotate them."""
    args = cell.args
    if args.annotator is None:
        if args.limit is not None or args.approve_if:
            raise InvalidValue("--limit and --approve-if go with --with.")
        if args.again and (args.useful or args.test):
            raise InvalidValue("A second opinion is your own, so --again takes no --useful.")
        settings = given(cell, "author", "again") | _queue(cell)
        useful, learning = args.useful or bool(args.test), learning_of(cell, args.name)
        show_workbench(bank(), "Annotate", useful=useful, learning=learning, **settings)
        return
    approve = _condition(cell, args.approve_if, "sample")
    done = bank().samples.annotate_with(
        current(), args.annotator, limit=args.limit, approve=approve, **_queue(cell)
    )
    approved = sum(sample.status == "approved" for sample in done)
    print(
        f"Model-labelled by {args.annotator!r}: {len(done):,}. "
        f"Approved by your rule: {approved:,}. Waiting for %oxy review: {len(done) - approved:,}."
    )


@command("review", *_QUEUE, example="%oxy review")
def review(cell: Cell) -> None:
    """Approve or reject the annotated samples in the workbench."""
    show_workbench(bank(), "Review", author=cell.args.author, **_queue(cell))
