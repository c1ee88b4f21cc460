"""The small static outputs: a component's card, and the list of components."""

from __future__ import annotations

from collections.abc import Iterable

from oxynb.base.secrets import redact
from oxynb.records.values import excerpt
from oxynb.runtime.oxy import Oxy
from oxynb.views.markup import PRACTICE_LABEL, escape

_MUTED = "opacity:.75"
# It has no colours of its own, and so suits any front end's theme.
_BOX = (
    "border:1px solid var(--jp-border-color2,#8884);border-radius:6px;padding:6px 12px;"
    "font:13px/1.6 var(--jp-ui-font-family,system-ui,sans-serif);"
    "width:fit-content;max-width:100%;box-sizing:border-box;overflow-wrap:anywhere"
)
_CODE = "font-family:var(--jp-code-font-family,monospace);font-size:12px"
_KIND = f"{_MUTED};font-size:11px;letter-spacing:.04em;text-transform:uppercase"
_GRID = "display:grid;gap:2px 14px;align-items:baseline;grid-template-columns:"


def facts(oxy: Oxy) -> dict[str, str]:
    shared = {
        "uses": ", ".join(oxy.uses),
        "timeout": f"{oxy.timeout:g} s" if oxy.timeout else "",
        "approval": "asks a person first" * oxy.confirm,
        "repeatable": "a fork may run it again" * oxy.repeatable,
        "rate": f"{oxy.per_minute:g} a minute" if oxy.per_minute else "",
        "retries": str(oxy.retries or ""),
        "max concurrency": str(oxy.max_concurrency or ""),
    }
    return {name: redact(text) for name, text in {**oxy.details(), **shared}.items() if text}


def gist(oxy: Oxy) -> str:
    """One line on what it is."""
    if oxy.practice:
        return f"{PRACTICE_LABEL}: a few rules, not a language model"
    known = facts(oxy)
    if oxy.kind == "toolset":
        return excerpt(known["tools"], 200)
    chief = ("uses", "model", "chooser", "server", "runs on", "window")
    parts = [f"{name} {known[name]}" for name in chief if name in known]
    text = " · ".join([known["pattern"], *parts] if "pattern" in known else parts)
    return excerpt(text or redact(oxy.description), 160) + " (asks first)" * oxy.confirm


def _span(style: str, text: str) -> str:
    return f'<span style="{style}">{escape(text)}</span>'


def _title(oxy: Oxy) -> str:
    signature = _span(_CODE, excerpt(facts(oxy).get("signature", ""), 160))
    return f"<span><b>{escape(oxy.name)}</b>{signature}</span>"


def _box(content: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{content}</div>'


def component_card(oxy: Oxy, *, full: bool = False, remark: str = "") -> str:
    head = f"{_span(_KIND, oxy.kind)}&ensp;{_title(oxy)}"
    if not full:
        below = f"<div>⚠ {escape(remark)}</div>" if remark else ""
        return _box(f"{head}&ensp;{_span(_MUTED, gist(oxy))}{below}")
    rows = {"description": gist(oxy) if oxy.practice else redact(oxy.description), **facts(oxy)}
    cells = "".join(
        _span(_MUTED, name) + _span("white-space:pre-wrap", text)
        for name, text in rows.items()
        if text and name != "signature"
    )
    return _box(f'{head}<div style="{_GRID}max-content auto">{cells}</div>')


def component_table(components: Iterable[Oxy]) -> str:
    cells = "".join(
        _span(_KIND, oxy.kind) + _title(oxy) + _span(_MUTED, gist(oxy)) for oxy in components
    )
    return _box(f'<div style="{_GRID}max-content auto auto">{cells}</div>')


def as_line(oxy: Oxy) -> str:
    return f"{oxy.kind} {oxy.name}{facts(oxy).get('signature', '')}  {gist(oxy)}".rstrip()
