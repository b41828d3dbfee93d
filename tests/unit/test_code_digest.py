import shutil

from casa.training import code
from casa.util.code_digest import code_digest

SAMPLE = """
import os
class Box(dict):
    def size(self, *parts, unit: str = "m", **rest) -> float | None:
        try:
            return f"{self!r:>{unit}} {parts[0]:.2f}" "é" f'{1 + 2}', b"x", -1e-3j, ...
        except (OSError, KeyError) as error:
            match error:
                case [first, *_] if (n := len(first)) > 1:
                    return lambda: {k: v async for k, v in n}
"""
PLUGIN = """
SIZE = 2
def helper(): return SIZE
def first(): return helper()
def second(): return 3
def third(): return first()
"""


def test_the_digest_is_the_same_on_every_python():
    """This value came from Python 3.11, 3.12 and 3.13."""
    assert code_digest(SAMPLE)[:16] == "16d372d1c6618fc0"


def test_comments_docstrings_and_layout_do_not_count():
    plain = "def f(a):\n    return a + 'x'\n"
    assert code_digest(plain) == code_digest(
        '"""Doc."""\ndef f( a ):  # why\n  """More."""\n  return (a\n + "x")'
    )
    for old, new in [("+", "-"), ("'x'", "'y'"), ("'x'", "b'x'"), ("(a)", "(a=None)")]:
        assert code_digest(plain.replace(old, new)) != code_digest(plain)


def test_other_components_count_only_where_they_are_used():
    def changes(old, new, without):
        return code_digest(PLUGIN.replace(old, new), without) != code_digest(PLUGIN, without)

    assert not changes("return 3", "return 4", ["second", "third"])
    assert changes("SIZE = 2", "SIZE = 3", ["second", "third"])
    assert changes("return helper()", "return 0", ["first", "second"])


def test_training_and_scoring_have_digests_of_their_own(tmp_path, monkeypatch):
    before = code.current_code()
    ignored = shutil.ignore_patterns("__pycache__")
    monkeypatch.setattr(code, "ROOT", shutil.copytree(code.ROOT, tmp_path / "casa", ignore=ignored))

    def after_adding(file, line):
        with (code.ROOT / file).open("a") as source:
            source.write(f"\n{line}\n")
        return code.current_code()

    assert after_adding("augment/flip.py", "# a comment") == before
    assert after_adding("data/readers/bvh.py", "x = 1") == before
    scored = after_adding("metrics/pairwise.py", "x = 1")
    assert scored.training == before.training and scored.scoring != before.scoring
    assert after_adding("batches/corpus.py", "x = 1").training != before.training
