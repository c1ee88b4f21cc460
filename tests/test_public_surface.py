from scripts.surface import missing, promised, today


def test_all_that_was_promised_is_still_there():
    assert missing(promised(), today()) == []


def test_nothing_becomes_public_unrecorded():
    assert missing(today(), promised()) == [], "If it is meant, run: python -m scripts.surface"


def test_a_lost_or_moved_argument_is_noticed():
    changed = today()
    changed["oxynb.MAS.run"] -= {"session?", "1:input"}
    del changed["%oxy run"]
    assert missing(promised(), changed) == [
        "%oxy run",
        "oxynb.MAS.run 1:input",
        "oxynb.MAS.run session?",
    ]
