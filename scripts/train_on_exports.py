"""Shows that TRL trains on the sft, dpo and kto exports: one step each, with SmolLM2-135M.

Run: pip install trl, then python -m scripts.train_on_exports
"""

import math
import tempfile
from pathlib import Path

import datasets
import trl
from transformers import AutoModelForCausalLM, AutoTokenizer

from oxynb import MAS, Agent, Bank, FunctionLLM, Tool, ToolCall

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# This model's own template leaves out tools and calls, which would make the check too easy.
TEMPLATE = (
    "{% if tools %}<|im_start|>tools\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}<call>{{ c.function | tojson }}</call>{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def shout(a: str) -> str:
    """Put text in capitals. Its argument is named like add's, but has another type."""
    return a.upper()


def script(messages: list[dict], tools: list[dict]) -> object:
    text = messages[-1]["content"]
    if messages[-1]["role"] == "tool":
        return text
    return (
        ToolCall("add", {"a": 2, "b": int(text)})
        if text.isdigit()
        else ToolCall("shout", {"a": text})
    )


def filled_bank(folder: Path) -> Bank:
    bank, agent = Bank(folder), Agent("helper", uses=["add", "shout"], prompt="Help.")
    mas = MAS(FunctionLLM("default", script), Tool(add), Tool(shout), agent, bank=bank)
    bank.annotate(mas.run("helper", "3"), correction="It is 5.")
    bank.annotate(mas.run("helper", "4"), correction=ToolCall("add", {"a": 4, "b": 4}))
    bank.annotate(mas.run("helper", "hello"), score=1)
    run = mas.run("helper", "hi")
    bank.prefer(mas.fork(run, "default#1", output=ToolCall("shout", {"a": "hi!"})).wait(), run)
    return bank


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = TEMPLATE
    with tempfile.TemporaryDirectory() as scratch:
        bank = filled_bank(Path(scratch) / "bank")
        for kind in ("sft", "dpo", "kto"):
            file = str(bank.export(Path(scratch) / f"{kind}.jsonl", format=kind).path)
            data = datasets.load_dataset("json", data_files=file, split="train", cache_dir=scratch)
            settings = getattr(trl, f"{kind.upper()}Config")(
                scratch,
                max_steps=1,
                per_device_train_batch_size=2,
                use_cpu=True,
                bf16=False,
                report_to="none",
                save_strategy="no",
                disable_tqdm=True,
            )
            trainer = getattr(trl, f"{kind.upper()}Trainer")(
                AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
                args=settings,
                train_dataset=data,
                processing_class=tokenizer,
            )
            seen = "".join(
                tokenizer.decode(ids)
                for row in trainer.train_dataset
                for key, ids in row.items()
                if key.endswith("ids")
            )
            assert '"arguments": {"a": 2, "b": 3}' in seen and "Add two numbers." in seen, seen
            assert "null" not in seen, "datasets filled in arguments that no call had"
            result = trainer.train()
            assert result.global_step == 1 and math.isfinite(result.training_loss)
            print(f"{kind}: {len(data)} rows, one step, loss {result.training_loss:.3f}")
    print(f"With trl {trl.__version__} and datasets {datasets.__version__}.")


if __name__ == "__main__":
    main()
