import pytest


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("%oxy expo", ["%oxy export"]),
        ("%oxy help expo", ["%oxy help export"]),
        ("%%oxy agent b --max-t", ["%%oxy agent b --max-turns"]),
        ("%%oxy agent b --uses calc ca", ["%%oxy agent b --uses calc calc"]),
        ("x = 1\n%oxy run --no-bank ca", ["x = 1\n%oxy run --no-bank calc"]),
        ("%oxy run calc --break ca", ["%oxy run calc --break calc"]),
        ("%oxy flow f --pattern plan-", ["%oxy flow f --pattern plan-and-solve"]),
        ("%oxy fork fir", ["%oxy fork first"]),
    ],
)
def test_tab_completes(kernel, typed, completed):
    kernel("%%oxy agent calc\nAdd.", "import oxynb; first = oxynb.Run('0', 'calc')")
    # IPython 7 adds Jedi's guesses to any list.
    kernel("import IPython; get_ipython().Completer.use_jedi = IPython.version_info >= (8, 6)")
    assert kernel.complete(typed) == completed
