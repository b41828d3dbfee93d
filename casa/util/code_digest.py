"""A hash of what Python source does: comments, docstrings and layout play no part.

It is the same on every supported Python, which `ast.dump` and `ast.unparse` are not.
"""

import ast
import hashlib
from collections.abc import Collection
from typing import Any

_INCIDENTAL = ("ctx", "kind", "type_comment", "type_ignores")


def code_digest(source: str | bytes, without: Collection[str] = ()) -> str:
    """`without` names top-level functions and classes to leave out, unless the rest uses them."""
    statements = ast.parse(source).body
    kept = [each for each in statements if getattr(each, "name", None) not in without]
    while used := _used_by(kept, [each for each in statements if each not in kept]):
        kept = [each for each in statements if each in kept or each in used]
    return hashlib.sha256(_written(kept).encode()).hexdigest()


def _used_by(users: list[ast.stmt], others: list[ast.stmt]) -> list[ast.stmt]:
    if not others:
        return []
    names = {node.id for user in users for node in ast.walk(user) if isinstance(node, ast.Name)}
    return [each for each in others if getattr(each, "name", None) in names]


def _written(value: Any) -> str:
    if isinstance(value, ast.Constant):
        return ascii(value.value)
    if isinstance(value, ast.JoinedStr):
        # Python 3.12 leaves empty pieces in an f-string.
        return "f" + _written([each for each in value.values if getattr(each, "value", None) != ""])
    if isinstance(value, ast.AST):
        # Each release adds fields, which are empty in code that earlier ones accept.
        fields = [
            f"{name}={_written(child)}"
            for name in value._fields
            if name not in _INCIDENTAL and (child := getattr(value, name, None)) not in (None, [])
        ]
        return f"{type(value).__name__}({','.join(fields)})"
    if isinstance(value, list):
        return f"[{','.join([_written(each) for each in value if not _is_docstring(each)])}]"
    return ascii(value)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
