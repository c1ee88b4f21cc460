"""What a saved notebook shows in place of a widget, as HTML and as text."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence

from oxynb.runtime.run import Run
from oxynb.views import rows
from oxynb.views.graph import Graph, outline
from oxynb.views.markup import escape, printable

Bundle = dict[str, str]
_CELL = 'style="text-align:left;vertical-align:top;overflow-wrap:anywhere"'


def text(content: str) -> Bundle:
    return {"text/plain": printable(content), "text/html": f"<pre>{escape(content)}</pre>"}


def heading(title: str, *remarks: str) -> Bundle:
    below = "".join(f"<br>{escape(remark)}" for remark in remarks)
    return {
        "text/plain": printable("\n".join([title, *remarks])),
        "text/html": f"<p><b>{escape(title)}</b>{below}</p>",
    }


def table(heads: Sequence[str], lines: Iterable[Sequence[object]]) -> Bundle:
    """Empty if there are no lines."""
    cells = [["" if cell is None else str(cell) for cell in line] for line in lines]

    def row(tag: str, line: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag} {_CELL}>{escape(cell)}</{tag}>' for cell in line)}</tr>"

    body = "".join(row("td", line) for line in cells)
    html = f"<table><thead>{row('th', heads)}</thead><tbody>{body}</tbody></table>"
    plain = printable("\n".join(" · ".join(filter(None, line)) for line in cells))
    return {"text/plain": plain, "text/html": html if cells else ""}


def joined(*parts: Bundle, plain: str | None = None) -> Bundle:
    """One below the other. `plain` is the text, where that has a form of its own."""
    if plain is None:
        plain = "\n\n".join(filter(None, (part["text/plain"] for part in parts)))
    return {"text/plain": printable(plain), "text/html": "".join(p["text/html"] for p in parts)}


def graph(drawn: Graph, caption: str = "", caption_html: str = "") -> Bundle:
    # As an image, the picture also shows in a notebook that is not trusted.
    source = base64.b64encode(drawn.svg().encode()).decode()
    image = f'<img alt="{escape(drawn.title)}" src="data:image/svg+xml;base64,{source}">'
    return {
        "text/plain": printable(f"{drawn}\n\n{caption[:5_000]}".rstrip()),
        "image/svg+xml": drawn.svg(caption),
        "text/html": f"<p>{image}</p>{caption_html}",
    }


def run(shown: Run) -> Bundle:
    """Its first calls, and its answer or its error."""
    if shown.status == "done":
        answer = rows.readable(shown.nodes[0].output)
        return graph(outline(shown), answer, rows.answer_html(shown))
    error = shown.error or ""
    return graph(outline(shown), error, f"<pre>{escape(error)}</pre>" if error else "")
