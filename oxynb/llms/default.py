"""The model named "default", until the user defines it."""

from __future__ import annotations

import os

from oxynb.llms.base import LLM
from oxynb.llms.openai import OpenAILLM
from oxynb.llms.practice.model import PracticeLLM
from oxynb.runtime.components import DEFAULT_MODEL


def default_model() -> LLM:
    model = os.environ.get("OXYNB_MODEL", "").strip()
    return OpenAILLM(DEFAULT_MODEL, model=model) if model else PracticeLLM(DEFAULT_MODEL)
