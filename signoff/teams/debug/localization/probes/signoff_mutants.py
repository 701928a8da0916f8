"""Small changes to a function, made in memory. Standard library only, Python 3.8 or later."""

from __future__ import annotations
import __future__

import ast
import copy
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

_DISPENSABLE = (ast.Assign, ast.AugAssign, ast.Raise, ast.Break, ast.Continue, ast.Delete, ast.For)
_OPERATORS: dict[type, list[tuple[type, str]]] = {
    ast.Lt: [(ast.LtE, "<=")],
    ast.LtE: [(ast.Lt, "<")],
    ast.Gt: [(ast.GtE, ">=")],
    ast.GtE: [(ast.Gt, ">")],
    ast.Eq: [(ast.NotEq, "!=")],
    ast.NotEq: [(ast.Eq, "==")],
    ast.Add: [(ast.Sub, "-")],
    ast.Sub: [(ast.Add, "+")],
    ast.Mult: [(ast.Add, "+"), (ast.Div, "/")],
    ast.Div: [(ast.FloorDiv, "//"), (ast.Mult, "*")],
    ast.FloorDiv: [(ast.Div, "/")],
    ast.And: [(ast.Or, "or")],
    ast.Or: [(ast.And, "and")],
}


def changes(node: Any) -> Iterator[tuple[Any, Any, str]]:
    """For one node: the part to replace, its replacement, and a description with {} for that part's text."""
    if isinstance(node, (ast.If, ast.IfExp, ast.While)):
        yield node.test, ast.Constant(False), "taking `{}` as false"
        if not isinstance(node, ast.While):
            yield node.test, ast.Constant(True), "taking `{}` as true"
    elif isinstance(node, _DISPENSABLE) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        yield node, ast.Pass(), "leaving out `{}`"
    elif isinstance(node, ast.Return):
        yield node, ast.Pass(), "leaving out `{}`"
        if isinstance(node.value, (ast.Compare, ast.BoolOp, ast.Call, ast.UnaryOp)):
            yield node.value, ast.UnaryOp(ast.Not(), node.value), "negating `{}`"
    else:
        yield from _expression_changes(node)


def _expression_changes(node: Any) -> Iterator[tuple[Any, Any, str]]:
    if isinstance(node, ast.BoolOp):
        for kind, sign in _OPERATORS[type(node.op)]:
            yield node, ast.BoolOp(kind(), node.values), f"using `{sign}` in `{{}}`"
        for value in node.values:
            yield value, ast.Constant(isinstance(node.op, ast.And)), "ignoring `{}`"
    elif isinstance(node, ast.Compare):
        for kind, sign in _OPERATORS.get(type(node.ops[0]), []):
            yield node, ast.Compare(node.left, [kind(), *node.ops[1:]], node.comparators), f"using `{sign}` in `{{}}`"
    elif isinstance(node, ast.BinOp):
        for kind, sign in _OPERATORS.get(type(node.op), []):
            yield node, ast.BinOp(node.left, kind(), node.right), f"using `{sign}` in `{{}}`"
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield node, ast.Constant(not node.value), "negating `{}`"
    elif isinstance(node, ast.Constant) and isinstance(node.value, int):
        for number in (node.value + 1, node.value - 1):
            yield node, ast.Constant(number), f"using {number} for `{{}}`"
    elif isinstance(node, ast.Call):
        if node.args and not isinstance(node.args[0], ast.Starred):
            yield node, node.args[0], "stubbing `{}` with its first argument"
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", "") != "self":
            yield node, node.func.value, "leaving out the last call of `{}`"


def enclosing(tree: ast.Module, line: int) -> list[Any]:
    """The classes around a line, then the outermost function that holds it. Empty if it is in no function."""
    path: list[Any] = []
    scope: Any = tree
    while not isinstance(scope, (ast.FunctionDef, ast.AsyncFunctionDef)):
        inner = (n for n in ast.walk(scope) if isinstance(n, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)))
        scope = next((n for n in inner if n is not scope and n.lineno <= line <= (n.end_lineno or 0)), None)
        if scope is None:
            return []
        path.append(scope)
    return path


@contextmanager
def installed(path: list[Any], old: Any, new: Any, functions: list[FunctionType]) -> Iterator[None]:
    """For a while, the live functions of a file run as if one node of its source were another."""
    originals = [function.__code__ for function in functions]
    try:
        with _swapped(path[-1], old, new if hasattr(new, "lineno") else ast.copy_location(new, old)):
            compiled = _compile(path, originals[0])
    except SyntaxError:  # such as a `nonlocal` whose variable is no longer assigned
        compiled = originals[0]
    codes = {(code.co_name, code.co_firstlineno, code.co_freevars): code for code in _within(compiled)}
    for function in functions:
        code = function.__code__
        function.__code__ = codes.get((code.co_name, code.co_firstlineno, code.co_freevars), code)
    yield
    for n, function in enumerate(functions):
        function.__code__ = originals[n]


@contextmanager
def _swapped(root: ast.AST, old: ast.AST, new: ast.AST) -> Iterator[None]:
    fields = ((node, name, value) for node in ast.walk(root) for name, value in ast.iter_fields(node))
    node, name, value = next(f for f in fields if f[2] is old or (isinstance(f[2], list) and old in f[2]))
    setattr(node, name, new if value is old else [new if each is old else each for each in value])
    try:
        yield
    finally:
        setattr(node, name, value)


def _compile(path: list[Any], like: CodeType) -> CodeType:
    """Only the function, inside its classes, which give meaning to super() and to private names."""
    node = path[-1]
    for outer in map(copy.copy, reversed(path[:-1])):
        outer.body, node = [node], outer
    flags = __future__.annotations.compiler_flag & like.co_flags
    code: CodeType = compile(ast.Module([node], []), like.co_filename, "exec", flags, dont_inherit=True)
    return code


def _within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _within(constant)
