"""A hash of what Python source does: comments, docstrings and layout play no part.

It is the same on every supported Python, which `ast.dump` and `ast.unparse` are not.
"""

import ast
import hashlib
from collections.abc import Collection, Iterator
from typing import Any

_INCIDENTAL = ("ctx", "kind", "type_comment", "type_ignores")


def code_digest(source: str | bytes, without: Collection[str] = ()) -> str:
    """`without` names top-level functions and classes to leave out, unless the rest uses them."""
    statements = ast.parse(source).body
    kept = [each for each in statements if getattr(each, "name", None) not in without]
    while used := _used_by(kept, [each for each in statements if each not in kept]):
        kept = [each for each in statements if each in kept or each in used]
    return hashlib.sha256(" ".join(_words(kept)).encode()).hexdigest()


def _used_by(users: list[ast.stmt], others: list[ast.stmt]) -> list[ast.stmt]:
    if not others:
        return []
    names = {node.id for user in users for node in ast.walk(user) if isinstance(node, ast.Name)}
    return [each for each in others if getattr(each, "name", None) in names]


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, ast.Constant):
        yield ascii(value.value)
    elif isinstance(value, ast.JoinedStr):
        # Python 3.12 leaves empty pieces in an f-string.
        pieces = [each for each in value.values if getattr(each, "value", None) != ""]
        yield "f"
        yield from _words(pieces)
    elif isinstance(value, ast.AST):
        yield f"{type(value).__name__}("
        for name, child in sorted(ast.iter_fields(value)):
            # Each release adds fields, which are empty in code that earlier ones accept.
            if name not in _INCIDENTAL and child is not None and child != []:
                yield name
                yield from _words(child)
        yield ")"
    elif isinstance(value, list):
        yield "["
        for each in value:
            if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)):
                yield from _words(each)
        yield "]"
    else:
        yield ascii(value)
