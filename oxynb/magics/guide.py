"""What %oxy says of itself."""

from __future__ import annotations

import textwrap

from oxynb.magics.command import COMMANDS, Command

WIDTH = 80

# By the module that holds a subcommand. Any other module's are listed last.
_HEADINGS = {
    "Define": ("define", "models", "teams", "hierarchy"),
    "Bring in": ("connect", "watching"),
    "Run": ("runs",),
    "Look": ("lookup",),
    "Collect": ("bank", "labelling", "learning", "data"),
    "Improve": ("evolve", "blame"),
    "Ship": ("export",),
}

_FIRST_STEPS = '''\
oxynb: define tools and agents in cells, then run them under a debugger.

  %%oxy tool                          %%oxy agent calc --uses add
  def add(a: int, b: int) -> int:     You do arithmetic with your tools.
      """Add two numbers."""
      return a + b                    %%oxy run calc --break add
                                      What is 17 + 25?
'''


def _grouped() -> dict[str, list[Command]]:
    by_module: dict[str, list[Command]] = {}
    for each in COMMANDS.values():
        by_module.setdefault(each.run.__module__.rpartition(".")[2], []).append(each)
    groups = {
        heading: [each for module in modules for each in by_module.pop(module, ())]
        for heading, modules in _HEADINGS.items()
    }
    groups["More"] = [each for commands in by_module.values() for each in commands]
    return groups


def overview() -> str:
    """One screen: a first example, and the name of every subcommand."""
    rows = [
        textwrap.fill(
            "  ".join(each.name for each in commands),
            WIDTH,
            initial_indent=f"{heading:<10}",
            subsequent_indent=" " * 10,
        )
        for heading, commands in _grouped().items()
    ]
    last = "%oxy help says what each does. %oxy help NAME lists its flags. Tab completes."
    return "\n".join([_FIRST_STEPS, *rows, "", last])


def summaries() -> str:
    return "\n\n".join(
        "\n".join([heading, *(f"  {each.spelling:<16} {each.summary}" for each in commands)])
        for heading, commands in _grouped().items()
    )
