"""LangGraph, with every step saved by its SQLite checkpointer."""

import contextlib
import tempfile

from langchain_core.tools import tool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks.systems.script import Ask, Script, subtract
from benchmarks.systems.with_langgraph import build

_savers = contextlib.AsyncExitStack()
close = _savers.aclose


async def agent(script: Script) -> Ask:
    file = f"{tempfile.mkdtemp(dir='.')}/checkpoints.sqlite"
    saver = await _savers.enter_async_context(AsyncSqliteSaver.from_conn_string(file))
    await saver.conn.execute("PRAGMA synchronous=NORMAL")  # as the bank has it
    return build(script, [tool(subtract)], saver)
