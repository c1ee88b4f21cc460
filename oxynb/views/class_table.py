"""A class's progress, as HTML and as text. Neither needs a widget, so a saved notebook shows it."""

from __future__ import annotations

import re
from collections import defaultdict

from oxynb.bank.lessons import Exercise
from oxynb.bank.progress import Progress, State, by_cell, columns_of, state_of
from oxynb.store.attempts import Attempt
from oxynb.views.markup import escape

SIGNS: dict[State, str] = {"passed": "✓", "not passed": "✗", "not tried": "·"}
_WORDS = {"passed": "passed", "not passed": "tried, not passed", "not tried": "not tried"}
_EMPTY = "This bank holds no exercise results. Run a lesson's check, or merge the students' banks."
_OTHER = "Other"

# The class is doubled to outweigh a front end's own rules for tables. Tints are translucent, so
# that they suit a light page and a dark one.
_STYLE = """
& {--paper:var(--vscode-editor-background,var(--colab-primary-surface-color,
var(--jp-layout-color0,Canvas)));--rule:#8885;background:var(--paper);
font:13px/1.5 var(--jp-ui-font-family,system-ui,sans-serif);padding:4px 8px}
& .legend {display:flex;flex-wrap:wrap;gap:4px 16px;margin-bottom:8px}
& .scroller {overflow:auto;max-height:900px;width:fit-content;max-width:100%}
& table {border:0;border-collapse:separate;border-spacing:0;table-layout:auto;margin:0;
font:inherit;font-variant-numeric:tabular-nums;color:inherit}
& table tr, & table tbody tr:nth-child(n) {background:none}
& table :is(th,td) {border:0;padding:1px;text-align:center;white-space:nowrap;font-weight:400}
& thead, & tfoot {position:sticky;z-index:2;background:var(--paper);border:0;font-size:12px}
& thead {top:0}
& tfoot {bottom:0}
& tfoot td {font-size:11px}
& thead tr:first-child th {font-weight:600}
& thead tr:last-child th {border-bottom:1px solid var(--rule)}
& table tfoot :is(th,td) {border-top:1px solid var(--rule);padding-top:4px}
& table .name {position:sticky;left:0;z-index:1;background:var(--paper);text-align:left;
padding-right:10px;max-width:15em;overflow:hidden;text-overflow:ellipsis}
& table .total {text-align:right;padding-right:10px}
& table .first {border-left:1px solid var(--rule);padding-left:3px}
& table .last {padding-right:3px}
& table tbody tr:hover > * {background:linear-gradient(#8883,#8883) var(--paper)}
& .sign {display:inline-block;width:20px;line-height:20px;border-radius:4px;text-align:center}
& .passed {background:#34a85359}
& .not-passed {background:#e08a0026;box-shadow:inset 0 0 0 1px #e08a00}
& details {margin-top:8px}
& summary {cursor:pointer}
& .key {columns:260px;margin-top:6px}
& .key div {break-inside:avoid;padding-bottom:8px;overflow-wrap:anywhere}
""".replace("&", ".oxy-class.oxy-class")


def _lessons(progress: Progress) -> dict[str, list[Exercise]]:
    found = defaultdict[str, list[Exercise]](list)
    for exercise in columns_of(progress):
        found[exercise.lesson or _OTHER].append(exercise)
    return found


def _number(lesson: str) -> str:
    return lesson.partition(".")[0]


def _key(exercises: list[Exercise]) -> list[str]:
    return [str(each) if each.lesson else f"{n}. {each}" for n, each in enumerate(exercises, 1)]


def _story(tries: list[Attempt]) -> str:
    for number, attempt in enumerate(tries, 1):
        if attempt.passed:
            return f"passed at try {number}, {attempt.when:%Y-%m-%d %H:%M}"
    if tries:
        return f"not passed at try {len(tries)}, {tries[-1].when:%Y-%m-%d %H:%M}"
    return "not tried"


def _sign(state: State, label: str = "") -> str:
    role = f'role="img" aria-label="{escape(label)}"' if label else 'aria-hidden="true"'
    return f'<span class="sign {state.replace(" ", "-")}" {role}>{SIGNS[state]}</span>'


def as_html(progress: Progress) -> str:
    if not progress.students:
        return f"<p>{_EMPTY}</p>"
    lessons = _lessons(progress)
    count = f"{len(progress.students):,} student{'s' * (len(progress.students) != 1)}"
    legend = "".join(f"<span>{_sign(state)} {_WORDS[state]}</span>" for state in SIGNS)
    key = "".join(
        f"<div><b>{escape(lesson)}</b><br>{'<br>'.join(map(escape, _key(exercises)))}</div>"
        for lesson, exercises in lessons.items()
    )
    return (
        f'<div class="oxy-class tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>'
        f'<div class="legend"><b>{count}, {len(progress.exercises)} exercises</b>{legend}</div>'
        '<div class="scroller" tabindex="0" role="group" aria-label="Students by exercises">'
        f"<table>{_table(progress, lessons)}</table></div>"
        f'<details><summary>Names of the exercises</summary><div class="key">{key}</div></details>'
        "</div>"
    )


def _table(progress: Progress, lessons: dict[str, list[Exercise]]) -> str:
    tries = by_cell(progress.attempts)
    top = '<th class="name">Lesson</th><td></td>'
    head = '<th class="name">Exercise</th><th class="total" scope="col">Passed</th>'
    foot = '<th class="name" scope="row">Passed by</th><td></td>'
    cells, passed = dict.fromkeys(progress.students, ""), dict.fromkeys(progress.students, 0)
    for lesson, exercises in lessons.items():
        top += (
            f'<th class="first last" scope="colgroup" colspan="{len(exercises)}" '
            f'title="{escape(lesson)}">{_number(lesson)}</th>'
        )
        for number, exercise in enumerate(exercises, 1):
            edges = f'class="{"first" * (number == 1)} {"last" * (number == len(exercises))}"'
            head += f'<th {edges} scope="col" title="{escape(exercise)}">{number}</th>'
            passers = 0
            for student in progress.students:
                state, story = state_of(own := tries[student, exercise.name]), _story(own)
                title = escape(f"{student}, {exercise}: {story}")
                cells[student] += f'<td {edges} title="{title}">{_sign(state, state)}</td>'
                passed[student] += state == "passed"
                passers += state == "passed"
            foot += f"<td {edges}>{passers}</td>"
    body = "".join(
        f'<tr><th class="name" scope="row" title="{escape(student)}">{escape(student)}</th>'
        f'<td class="total">{passed[student]}</td>{cells[student]}</tr>'
        for student in progress.students
    )
    return (
        f"<thead><tr>{top}</tr><tr>{head}</tr></thead><tbody>{body}</tbody>"
        f"<tfoot><tr>{foot}</tr></tfoot>"
    )


def as_text(progress: Progress) -> str:
    """A lesson is one column with a sign for each exercise, so the course fits a terminal."""
    if not progress.students:
        return _EMPTY
    lessons = _lessons(progress)
    rows = [["Student", "Passed", *map(_number, lessons)]]
    for student in progress.students:
        signs = [
            "".join(SIGNS[progress.status(student, each.name)] for each in exercises)
            for exercises in lessons.values()
        ]
        rows.append([_on_one_line(student), str("".join(signs).count(SIGNS["passed"])), *signs])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [" ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", "Each numbered column is a lesson, with one sign for each of its exercises."]
    lines.append("   ".join(f"{sign} {_WORDS[state]}" for state, sign in SIGNS.items()))
    if _OTHER in lessons:
        lines.append(_on_one_line(f"{_OTHER}: {'; '.join(_key(lessons[_OTHER]))}"))
    return "\n".join(lines)


def _on_one_line(text: str) -> str:
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", "\ufffd", text)
