from tests.support.kernels import execute, text_of

MISTAKES = {
    "%oxy agent a --steps --summarise": "--summarise does not go with --steps",
    "%oxy agent a --steps --max-turns 0": "--max-turns does not go with --steps",
    "%oxy agent a --max-steps 3": "--max-steps goes with --steps",
    "%oxy agent a --human --llm real": "--llm does not go with --human",
    "%oxy agent a --steps --skills thnk": "Did you mean 'think'?",
    "%oxy skill mine": "needs a body",
    "%%oxy skill think\nThink.": "is a built-in step",
    "%oxy team t --members a": "--manager",
    "%oxy team t --manager a --max-messages -1": "from 0 up",
}
DEFINITIONS = [
    "%%oxy skill rate --output Score\nRate it.",
    "%%oxy agent a --steps --uses rate --skills think,reflection --max-steps 7\nBe brief.",
    "%%oxy agent me --human\nThe editor.",
    "%%oxy team t --manager a --members me --max-retries 0\nCheck twice.",
    "m = oxynb.current(); [m[n].details() for n in ('rate', 'a', 't')], m['me'].description",
]


def test_the_magics_pass_on_their_flags_and_explain_mistakes(tmp_path):
    setup = "%load_ext oxynb\nimport oxynb\nScore = int"
    _, *cells = execute([setup, *MISTAKES, *DEFINITIONS], tmp_path, allow_errors=True)
    for cell, said in zip(cells, MISTAKES.values(), strict=False):
        assert said in text_of(cell)
    for part in (
        *("'output': 'int'", "'skills': 'think, reflection'", "'max steps': '7'", "Be brief."),
        *("'max retries': '0'", "Check twice.", "The editor."),
    ):
        assert part in text_of(cells[-1])
