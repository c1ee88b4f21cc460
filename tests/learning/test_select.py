import json
import random
from collections import Counter

import pandas
import pytest

from oxynb import MAS, Agent, Bank, Examples, InvalidValue, OxyWarning, Workflow, select
from oxynb.learning import pool as pools
from oxynb.learning import selecting
from tests.support.tickets import TEAMS, team_of, texts, tickets


@pytest.mark.parametrize("seed", range(3))
def test_three_choices_cover_three_kinds_of_traffic(seed):
    assert {*map(team_of, select(texts(240, seed), 3))} == {*TEAMS}


def test_the_choice_follows_from_the_items_and_not_from_their_order():
    pool = texts(300)
    chosen = [*select(pool, 12)]
    assert [*select(random.Random(1).sample(pool, 300), 12)] == chosen
    assert [*select(pandas.Series(pool), 5)] == chosen[:5]


def test_repeats_are_chosen_once_and_count_as_traffic():
    pool = [*texts(30), *["Where is my parcel?", "where is my parcel"] * 40, "", None]
    with pytest.warns(OxyWarning, match="Only 31 of the 50 .* repeats, blank"):
        chosen = select(pool, 50)
    assert "parcel" in chosen[0] and len({*chosen}) == 31
    with pytest.warns(OxyWarning, match="The pool is empty"):
        assert len(select([], 5)) == 0
    assert len(select(pool, 0)) == 0


def test_blank_cells_are_counted_and_are_no_random_draw():
    chosen = select(pandas.Series([*texts(5), None, float("nan"), " "]), 5)
    assert str(chosen) == "Chose 5 from 8 items, leaving out 3 that are blank."


def test_labels_keep_their_keys_and_teach_no_preference(bank, tmp_path):
    settings = {"name": "router", "bank": bank}
    (sample,) = select(texts(9), 1, labels=["cards", "loans", "fees"], **settings).queue()
    bank.samples.annotate(sample, {"label": "cards"})
    with pytest.warns(OxyWarning, match="No longer offered: ..fees"):
        select(texts(9), 1, labels=["other", "loans"], **settings).queue()
    assert bank.templates()["router-labels"].fields[0].choices == ("cards", "loans", "other")
    assert [bank.export(tmp_path / f"{form}.jsonl", form).count for form in ("sft", "dpo")] == [
        1,
        0,
    ]


def test_it_goes_where_there_are_no_labels_and_then_where_they_leave_doubt():
    pool = texts(300)
    known = [pair for pair in tickets(300) if pair[1] != "travel"][:10]
    assert team_of(select(pool, 1, examples=known)[0]) == "travel"

    known = tickets(300)[:24]
    split = [
        (text, f"{team}{n % 2 if team == 'loans' else ''}") for n, (text, team) in enumerate(known)
    ]
    unsure = select(pool, 6, examples=split)
    assert Counter(map(team_of, unsure))["loans"] >= 5 and {*unsure}.isdisjoint(dict(known))


def test_a_large_pool_is_read_only_in_part_and_says_so(monkeypatch):
    for module in (pools, selecting):
        monkeypatch.setattr(module, "LOT", 40)
    pool = texts(200)
    chosen = select(pool, 5)
    assert str(chosen) == "Chose 5 from a random 40 of 200 items."
    assert [*select(pool, 5, seed=1)] != [*chosen] == [*select(pool, 5, seed=0)]
    assert len({*select(pool, 25)}) == 25
    assert sorted(select(pool, 200)) == sorted(pool)


def test_dicts_numbers_and_conversations_come_back_as_they_were_given():
    said = [
        [{"role": "system", "content": "Be brief. " * 50}, {"role": "user", "content": text}]
        for text in texts(30)
    ]
    assert {team_of(each[1]["content"]) for each in select(said, 3)} == {*TEAMS}
    records = [{"subject": text, "urgent": True} for text in texts(30)]
    assert {team_of(each["subject"]) for each in select(records, 3)} == {*TEAMS}
    assert sorted(select([0, 1.5, 0], 2)) == [0, 1.5]


def test_a_partly_labelled_dataset_is_queued_once_and_its_labels_become_answers(bank):
    rows = [{"input": t, "expected": team * (n < 3)} for n, (t, team) in enumerate(tickets(40))]
    data = bank.import_dataset("tickets", rows)
    chosen = select(data, 6, name="router")
    assert not any(item.expected for item in chosen)
    samples = chosen.queue()
    assert select(data, 6, name="router").queue() == samples == bank.samples.list("pending")
    bank.samples.collect(past=True)
    assert (bank.count(), len(bank.samples.list())) == (6, 6)

    for sample in samples[:5]:
        bank.samples.annotate(sample, {"label": team_of(sample.input)})
    bank.samples.review(samples[5], "ignored")
    later = select("tickets", 30, name="router", bank=Bank(bank.path))
    assert {item.input for item in later}.isdisjoint(sample.input for sample in samples)
    made = bank.make_dataset("labelled", component="router")
    assert [item.expected for item in made] == [team_of(item.input) for item in made]
    mas = MAS(Agent("router", examples=Examples("approved", k=9)), bank=bank)
    assert len(mas.run("router", "pin").node("router.examples").output) == 5


def test_it_chooses_among_collected_samples_and_prefers_an_answer_that_looks_wrong(bank):
    odd = "pin chip swipe terminal"
    flow = Workflow("desk", lambda ctx, input: "loans" if input == odd else team_of(input))
    mas = MAS(flow, bank=bank)
    bank.samples.collect("desk")
    for text in [*texts(33), odd]:
        mas.run("desk", text)
    for sample in bank.samples.list(limit=30):
        bank.samples.annotate(sample, {"rating": 5})
    chosen = select(bank.samples, 4)
    assert chosen[0].input == odd
    assert {each.id for each in chosen.queue()} == {*bank.samples.ids("pending")}


def test_it_chooses_among_imported_traces(bank, tmp_path):
    chats = (
        {"messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "OK"}]}
        for text in texts(15)
    )
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, chats)))
    imported = bank.import_traces(tmp_path / "log.jsonl")
    chosen = select(imported, 3, bank=bank)
    assert Counter(team_of(run.summary()["input"]) for run in chosen) == Counter(TEAMS)
    assert [each.run_id for each in select(bank.runs(), 3).queue()] == [run.id for run in chosen]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda bank: select(["a"], -1), "whole number"),
        (lambda bank: select(pandas.DataFrame({"text": ["a"]}), 1), "one of its columns"),
        (lambda bank: select("tickets", 1), "looked up in a bank"),
        (lambda bank: select(["a"], 1, examples=[("a", "b", "c")]), "is a pair"),
        (lambda bank: select(["a"], 1, labels="cards"), "takes a list"),
        (lambda bank: select(["a"], 1).queue(), "bank="),
        (lambda bank: select(["a"], 1, bank=bank).queue(), "name='router'"),
        (lambda bank: select(["a"], 1, bank=bank, name="r").queue(), "at least two labels"),
    ],
)
def test_a_mistake_is_named(call, said, bank):
    with pytest.raises(InvalidValue, match=said):
        call(bank)
