"""What tokens cost."""

from __future__ import annotations

from oxynb.records.node import UNKNOWN_SERVER, Node


def cost(node: Node) -> float | None:
    """What a call cost in US dollars; None if its price is unknown."""
    if node.reused or node.cached or not (node.usage or node.server):
        return 0.0
    if not node.usage:  # a server that answered, but did not count
        return None if node.status == "done" else 0.0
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
