"""What a call took in tokens, dollars and time. What was not seen is unknown, never zero."""

from __future__ import annotations

from oxynb.records.node import ACTIVE, UNKNOWN_SERVER, Node


def is_uncounted(node: Node) -> bool:
    """Whether it may have used tokens that nobody counted."""
    if node.usage or not node.server or node.reused or node.cached:
        return False
    if node.kind == "llm":  # a model that failed used none, nor did one that a person answered for
        return node.status == "done" and not node.output_edited
    return node.status not in ACTIVE


def is_untimed(node: Node) -> bool:
    """A call from a log with no times ends at the moment that it starts."""
    return node.started == node.ended


def tokens_text(counted: int, uncounted: int) -> str:
    """For a sum of tokens that leaves out those of `uncounted` calls."""
    if uncounted and not counted:
        return "tokens unknown"
    return f"{'at least ' * bool(uncounted)}{counted:,} tokens"


def cost(node: Node) -> float | None:
    """What a call cost in US dollars; None if its price is unknown."""
    if node.reused or node.cached or not node.usage:
        return None if is_uncounted(node) else 0.0
    if not node.model or node.server in (None, UNKNOWN_SERVER):
        return None
    import genai_prices

    tokens = node.usage
    cached = min(tokens.cached_tokens, tokens.input_tokens)  # a server's counts may not add up
    usage = genai_prices.Usage(
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=min(tokens.cache_write_tokens, tokens.input_tokens - cached),
    )
    try:
        price = genai_prices.calc_price(usage, node.model, provider_api_url=node.server)
    except LookupError:
        return None
    return float(price.total_price)
