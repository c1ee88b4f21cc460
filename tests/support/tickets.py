"""Made-up tickets. Each has three of its team's words, and none has its team's name."""

import random

WORDS = {
    "cards": "pin contactless chip swipe terminal visa debit expiry wallet atm stripe declined",
    "loans": "mortgage interest borrow repay lender credit instalment rate term owe deposit bond",
    "travel": "flight hotel luggage passport airport abroad ticket train cruise beach tour map",
}
TEAMS = list(WORDS)


def tickets(count, seed=0, teams=TEAMS):
    """Distinct pairs of a text and its team, with the teams in turn."""
    chance, made = random.Random(seed), {}
    while len(made) < count:
        team = teams[len(made) % len(teams)]
        made[" ".join(chance.sample(WORDS[team].split(), 3))] = team
    return list(made.items())


def texts(count, seed=0, teams=TEAMS):
    return [text for text, _ in tickets(count, seed, teams)]


def team_of(text):
    return next(team for team, words in WORDS.items() if text.split()[0] in words.split())
