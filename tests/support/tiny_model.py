"""A real transformer of 0.2 million random weights, which a test can train in seconds."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.needs import ROOT, TOOLS

# SmolLM2's own, so that it is taken for one of that family, and gets a plan until it is tuned.
TEMPLATE = (
    "{% for m in messages %}{% if loop.first and m.role != 'system' %}<|im_start|>system\n"
    "You are named SmolLM, trained by Hugging Face<|im_end|>\n{% endif %}"
    "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tiny_model():
    """Its folder. It is made once, in another process, since PyTorch is slow to import."""
    from filelock import FileLock

    folder = TOOLS / "models" / "tiny-llama-1"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            draft = tempfile.mkdtemp(dir=folder.parent)
            subprocess.run([sys.executable, "-m", __name__, draft], check=True, cwd=ROOT)
            Path(draft).rename(folder)
    return folder


def _write(folder):
    import tokenizers
    import transformers

    from oxynb.llms.tool_formats import TAGGED_PROMPT
    from tests.evolve.systems import TICKETS

    words = tokenizers.ByteLevelBPETokenizer()
    texts = [
        TAGGED_PROMPT,
        *(f'{each["input"]} {{"value": "{each["expected"]}"}}' for each in TICKETS),
    ]
    texts += ["system user assistant function description parameters properties type object"]
    words.train_from_iterator(texts * 2, 700, special_tokens=["<|im_start|>", "<|im_end|>"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(words.to_str()),
        eos_token="<|im_end|>",
        chat_template=TEMPLATE,
    )
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        eos_token_id=tokenizer.eos_token_id,
        bos_token_id=None,
    )
    transformers.set_seed(0)
    model = transformers.LlamaForCausalLM(config)
    model.lm_head.weight.data *= 15  # a LoRA leaves it as it is, so it must allow sure choices
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    _write(sys.argv[1])
