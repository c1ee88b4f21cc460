"""oxynb, with every run committed to a SQLite bank before it returns."""

import tempfile

from benchmarks.systems.ours import asking, counting
from benchmarks.systems.script import Ask, Script
from oxynb import Bank


async def agent(script: Script) -> Ask:
    return asking(counting(script, bank=Bank(tempfile.mkdtemp(dir="."))), "counter")
