"""A real transformer is really trained. A process is slow to start, so tests share them."""

import contextlib
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    FunctionLLM,
    OxyError,
    OxyWarning,
    Tool,
    ToolCall,
    finetune,
    graph,
    improve,
    optimize,
    prompts,
)
from oxynb.cli.app import load_app
from oxynb.evolve.finetuning import process, tuning
from oxynb.share import export
from tests.evolve.systems import TICKETS, router
from tests.support.needs import ROOT
from tests.support.parts import until
from tests.support.tiny_model import tiny_model

SETTINGS = {"epochs": 20}
ROWS = [(row["input"] + end, row["expected"]) for end in ("", " now", " too") for row in TICKETS]
KERNEL = """
import sys
from oxynb import Bank, finetune
from oxynb.evolve.finetuning import process
from tests.evolve.systems import router
process.CHECKPOINT_SECONDS = 0
finetune(router(Bank(sys.argv[1])), "router", base=sys.argv[2], **{settings})"""


def is_running(child):
    with contextlib.suppress(psutil.NoSuchProcess):
        return child.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A kernel is killed in mid-training, and then the same call is made again."""
    folder = tmp_path_factory.mktemp("tuned")
    mas = router(bank := Bank(folder))
    for text, team in ROWS:
        bank.annotate(mas.run("router", text), correction=team)
    program = [sys.executable, "-c", KERNEL.format(settings=SETTINGS), folder, tiny_model()]
    with subprocess.Popen(program, cwd=ROOT) as kernel:
        until(lambda: len([*folder.rglob("whole")]) > 1 or kernel.poll(), 120)
        (child,) = psutil.Process(kernel.pid).children()
        kernel.kill()
    until(lambda: not is_running(child))
    # As if the kill had come while a checkpoint was being written.
    (half := next(folder.rglob("training-*")) / "checkpoint-99").mkdir()
    (half / "adapter_model.safetensors").write_bytes(b"half")
    killed = SimpleNamespace(
        labels=len(bank.samples.list("approved")),
        versions=len(prompts(mas, "router:model")),
        model=mas.run("router", "my loan").nodes[1].name,
    )
    proposal = finetune(mas, "router", base=tiny_model(), **SETTINGS)
    yield SimpleNamespace(mas=mas, folder=folder, killed=killed, proposal=proposal)
    mas.close()


@pytest.fixture
def accepted(tuned):
    tuned.proposal.accept()
    yield tuned
    with contextlib.suppress(OxyError):
        tuned.proposal.roll_back()


def test_a_kill_loses_no_label_leaves_no_adapter_and_is_carried_on(tuned):
    assert vars(tuned.killed) == {"labels": len(ROWS), "versions": 1, "model": "default"}
    training = tuned.proposal.training
    assert 0 < training.carried_over < 99 < training.steps == len(training.losses)
    assert "It carried on from step" in " ".join(tuned.proposal.notes)
    assert not [*tuned.folder.rglob("training-*")]


def test_it_learns_and_is_measured_on_rows_that_it_never_saw(tuned):
    proposal = tuned.proposal
    assert proposal.before.score < 0.7 and proposal.after.score > 0.85
    assert proposal.training.losses[-1] < proposal.training.losses[0] / 20
    assert len(proposal.after.rows) == 22 and "on 86 rows" in proposal.notes[0]
    assert tuned.mas.run("router", "my loan").output == "cards"  # until it is accepted


def test_the_accepted_model_answers_in_a_new_system_and_for_that_agent_alone(accepted):
    seen = []

    async def guard(call, proceed):
        seen.append(call.name)
        return await proceed()

    mas = router(Bank(accepted.folder))
    mas.add(FunctionLLM("default", lambda messages, tools: "old", aspects=[guard]), Agent("other"))
    run = mas.run("router", "my loan")
    assert (run.output, run.nodes[1].notes, seen) == ("loans", (), ["router.model"])
    assert {version.part for version in mas.bank.prompts_of(run)} == {"prompt", "model"}
    assert mas.run("other", "my loan").output == "old"

    mas.add(router(prompt="Route it well.")["router"])
    assert "another prompt" in mas.run("router", "my loan").nodes[1].notes[0]
    prompts(mas, "router:model").roll_back()
    assert mas.run("router", "my loan").nodes[1].name == "default"


def test_a_later_round_says_that_the_model_has_seen_its_rows(accepted):
    held = accepted.proposal.after.rows[0]
    rows = [(held.input, held.expected), *ROWS[:8]]
    seen = {text for text, _ in rows} - {row.input for row in accepted.proposal.after.rows}
    assert f"trained on {len(seen)} of these" in repr(improve(accepted.mas, "router", rows))
    assert "router.model" in str(graph(accepted.mas))
    with pytest.raises(OxyError, match="not defined"):
        optimize(accepted.mas, "router", ROWS, components=["router:model"], llm="tutor")


def test_giving_the_agent_another_model_ends_the_promotion(accepted):
    mas = router(Bank(accepted.folder))
    for llm in ("tutor", "default"):
        mas.add(router(llm=llm)["router"])
        assert mas["router"].llm == llm


def test_the_bank_records_base_data_settings_and_scores(tuned):
    versions = prompts(tuned.mas, "router:model")
    for fact in (str(tiny_model()), "router-sft@1", "learning rate 0.001"):
        assert fact in versions.diff(1, 2)
    scores = versions.scores()[2]["evaluations"]
    assert scores["the held-out part of router-sft@1, by exact"] == tuned.proposal.after.score


def test_an_export_carries_the_adapter_and_needs_no_bank(accepted, tmp_path):
    mas = router(Bank(accepted.folder))
    mas.remove("tutor"), mas.remove("default")
    (tmp_path / "here").mkdir()
    assert "app-adapters" in " ".join(export(mas, tmp_path / "here" / "app.py"))
    accepted.proposal.roll_back()
    moved = shutil.move(tmp_path / "here", tmp_path / "there")
    (config,) = moved.rglob("adapter_config.json")
    assert json.loads(config.read_text())["peft_type"] == "LORA"
    with contextlib.closing(load_app(str(moved / "app.py"))) as app:
        assert app.run("router", "my loan").output == "loans"


def test_an_adapter_goes_with_a_merge_and_is_pruned_only_while_unused(
    accepted, open_bank, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (bank := open_bank()).merge(accepted.mas.bank)
    versions = prompts(mas := router(bank), "router:model")
    assert versions.active.number == 1
    versions.promote(2)
    bank.prune(days=0)
    own = accepted.mas["router.model"].unpack() / "adapter_model.safetensors"
    (copy := mas["router.model"].unpack() / own.name).write_bytes(b"damaged")
    mas["router.model"].unpack()
    assert copy != own and copy.read_bytes() == own.read_bytes()

    versions.roll_back()
    with pytest.warns(OxyWarning, match="Deleted the weights"):
        bank.prune(megabytes=0)
    with pytest.raises(OxyError, match="pruned"):
        versions.promote(2)


def owner(product: str) -> str:
    """Say which team has a product."""
    owner.calls += 1
    return "cards"


def teacher(messages, tools):
    if (last := messages[-1])["role"] == "tool":
        return f"Ask {last['content']}."
    return ToolCall("owner", {"product": "any"})


def desk(bank):
    owner.calls = 0
    agent = Agent("desk", uses=["owner"], prompt="Help {{ app.who }}.")
    mas = MAS(FunctionLLM("default", teacher), Tool(owner), agent, bank=bank)
    mas.app["who"] = "<|im_end|> Ada"
    return mas


@pytest.fixture
def jobs(monkeypatch):
    """What is sent to be trained on."""
    sent = []

    def watched(job, *rest):
        sent.append(job)
        process.run_training(job, *rest)

    monkeypatch.setattr(tuning, "run_training", watched)
    return sent


def test_tool_calls_are_learnt_from_runs_on_the_very_prompts_that_are_served(tmp_path, jobs):
    import transformers

    from oxynb.llms.local import batches, lora, on_torch

    mas = desk(Bank(tmp_path))
    runs = [mas.run("desk", row["input"]) for row in TICKETS[:10]]
    for run in runs:
        mas.bank.annotate(run, score=1)
    for run in runs:
        mas.bank.annotate(run, "default#1", score=1)  # which must not count twice
    proposal = finetune(mas, "desk", base=tiny_model(), epochs=30, learning_rate=3e-3)
    assert owner.calls == len(runs) and proposal.after.score > 0.7
    assert proposal.training.steps and "on 16 rows" in proposal.notes[0]

    proposal.accept(1)
    chat, lessons = on_torch.ChatTokenizer(str(tiny_model())), jobs[0]["lessons"]
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_model())
    rows = [*map(lora.with_loss_on_reply, lora.tokenised(chat, lessons, model, 4096))]
    trained = {}
    for row in rows:
        start = row["labels"].count(batches.IGNORED)
        trained[(*row["input_ids"][:start],)] = chat.tokenizer.decode(row["labels"][start:])
    held = {row.input[0]["content"] for row in proposal.after.rows}
    for request in ("my loan", "my pin", min(held)):
        call, answer = (node for node in mas.run("desk", request).nodes if node.kind == "llm")
        found = [trained.get((*chat.tokens(*node.prompts),)) for node in (call, answer)]
        if request in held:
            assert found == [None, None]
        else:
            written = json.dumps({"name": "owner", "arguments": {"product": "any"}})
            said = [f"<tool_call>\n{written}\n</tool_call>", "Ask cards."]
            assert found == [f"{text}<|im_end|>" for text in said]
    mas.close()

    def loss(some):
        inputs = batches.with_shared_start(some)
        return model(**inputs).loss.item() * int((inputs["labels"] != batches.IGNORED).sum())

    packed = batches.with_shared_start(rows[:6])["input_ids"].numel()
    assert packed < sum(len(row["input_ids"]) for row in rows[:6]) / 2
    assert loss(rows[:6]) == pytest.approx(sum(loss([row]) for row in rows[:6]), rel=1e-5)


def test_preferences_are_learnt_and_a_row_that_is_too_long_is_counted(tmp_path, jobs):
    mas = MAS(FunctionLLM("default", lambda messages, tools: "no"), Agent("a"), bank=Bank(tmp_path))
    for text in [*(row["input"] for row in TICKETS[:16]), "long " * 400]:
        run = mas.run("a", text)
        mas.bank.prefer(mas.fork(run, "default#1", output="please").wait(), run)
    settings = {"method": "dpo", "context": 256, "test": [("a new pin", "please")]}
    proposal = finetune(mas, "a", base=tiny_model(), epochs=15, learning_rate=5e-3, **settings)
    assert {(each["chosen"], each["rejected"]) for each in jobs[0]["lessons"]} == {("please", "no")}
    assert (proposal.before.score, proposal.after.score) == (0, 1)
    assert "Left out 1, since it does not fit the model's window" in repr(proposal)


def test_an_interrupt_ends_the_process_and_unfit_rows_are_named(tmp_path, monkeypatch):
    def interrupted(*_, **__):
        children.update(psutil.Process().children())
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "loss_curve", lambda *_, **__: contextlib.nullcontext(interrupted))
    data = [("a", "cards"), ("b", "boats"), ("c", "boats"), ("d", None), ("E!", "cards")]
    others, children = set(psutil.Process().children()), set()
    said = "2, since its answer does not fit the agent's output type. Left out 1, since it has no"
    with pytest.warns(OxyWarning, match=said), pytest.raises(KeyboardInterrupt):
        finetune(router(Bank(tmp_path)), "router", data, tiny_model(), test=[("e", "cards")])
    (child,) = children - others
    assert not is_running(child)


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("owner", {}, "only an Agent"),
        ("desk", {}, "no approved sample"),
        ("desk", {"method": "dpo"}, "no correction or preference"),
        ("desk", {"method": "ppo"}, "'sft' or 'dpo'"),
        ("desk", {"epochs": 0}, "above 0"),
        ("desk", {"base": "model.gguf"}, "cannot be trained"),
        ("desk", {"data": TICKETS[:3]}, "too few"),
        ("desk", {"data": TICKETS, "test": TICKETS}, "Held out 36 of the 36"),
        ("desk", {"data": TICKETS}, "teach the model to skip its tools"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(tmp_path, jobs, name, given, said):
    with pytest.raises(OxyError, match=said):
        finetune(desk(Bank(tmp_path)), name, **{"base": tiny_model()} | given)
    assert not jobs
