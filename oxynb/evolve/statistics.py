"""How far a score can be trusted."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence

_Z = 1.959964  # for 95%
_SHUFFLES = 10_000


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's 95% interval. Scores between 0 and 1 vary less than it allows for."""
    if not (count := len(scores)):
        return 0.0, 1.0
    mean, pull = sum(scores) / count, _Z**2 / count
    spread = math.sqrt(max(0.0, pull * mean * (1 - mean)) + pull**2 / 4)
    low, high = ((mean + pull / 2 + sign * spread) / (1 + pull) for sign in (-1, 1))
    return max(0.0, min(low, mean)), min(1.0, max(high, mean))


def chance_of_lead(wins: int, of: int, rival_wins: int, rival_of: int) -> float:
    """The chance of so many of all the wins, if both sides were alike: Fisher's exact test."""
    total = wins + rival_wins
    ways = (math.comb(of, n) * math.comb(rival_of, total - n) for n in range(wins, total + 1))
    return sum(ways) / math.comb(of + rival_of, total)


def p_value(differences: Sequence[float]) -> float:
    """The chance of a total this far from 0, if each difference were as likely the other way.

    For right-or-wrong scores this is McNemar's exact test.
    """
    changed = [each for each in differences if abs(each) > 1e-9]
    if len({round(abs(each), 9) for each in changed}) <= 1:
        fewer = min(gains := sum(each > 0 for each in changed), len(changed) - gains)
        return min(
            1.0, 2 * sum(math.comb(len(changed), n) for n in range(fewer + 1)) / (1 << len(changed))
        )
    total = abs(sum(changed)) - 1e-9
    if len(changed) > 100:  # so many add up to a normal distribution
        return math.erfc(max(total, 0) / math.sqrt(2 * sum(each**2 for each in changed)))
    coin = random.Random(0).random
    as_far = sum(
        abs(sum(each if coin() < 0.5 else -each for each in changed)) >= total
        for _ in range(_SHUFFLES)
    )
    return (as_far + 1) / (_SHUFFLES + 1)
