"""Functions' names and bounds, and what counts as a change."""

import pytest

from signoff.tools.source import Source


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("a.py", "class Box:\n  @HERE\n  def size(self): pass", "Box.size"),
        ("a.py", "def outer():\n  def inner():\n    HERE\nsyntax of the future\n", "outer"),
        ("a.py", "def f(): pass\nHERE = 1", None),
        ("a.js", "export class Box {\n  size() {\n  }\n\n  add(a) {\n    HERE }}", "Box.add"),
        ("a.js", "function add(a) {\n}\nconst sub = a =>\n  HERE;", "sub"),
        ("a.js", "module.exports = function () {\n function set() {\n  x.map(y => {\n HERE })\n }\n}", "set"),
        ("a.js", "module.exports = function () {\n function set() {\n }\n HERE\n}", "module.exports"),
        ("a.js", "function outer() {\n const inner = () => {\n HERE }\n}", "outer.inner"),
        ("a.js", "Box.prototype.add = function () {\n HERE }", "Box.add"),
        ("a.js", "exports.add = function () {\n HERE }", "add"),
        ("a.js", "const api = {\n get: async () => {\n HERE } }", "api.get"),
        ("a.js", "app.get('/', () => {\n HERE })", "<anonymous:1>"),
        ("a.js", "function add() {\n}\nconst HERE = 1", None),
        ("a.ts", "class Box<T> {\n private add = (a: T): T => {\n HERE } }", "Box.add"),
        ("a.tsx", "export default function () {\n return <b>{HERE}</b> }", "default"),
        ("a.go", "package a\nfunc (s *List[T]) Push() {\n go func() {\n HERE() }() }", "List.Push"),
        ("a.rs", "impl<'a, T> fmt::Debug for &'a Stack<T> {\n fn fmt(&self) {\n HERE } }", "Stack.fmt"),
        ("A.java", "public class Pay\n{\n  int charge(String s) {\n    return HERE; }}", "Pay.charge"),
        ("a.cpp", "int *Pay::charge(int s) {\n return HERE; }", "Pay.charge"),
        ("a.cs", "class Pay {\n int Charge() {\n return HERE; }}", "Pay.Charge"),
        ("a.rb", "class Pay\n def charge\n HERE\n end\nend", "Pay.charge"),
        ("a.php", "<?php class Pay {\n function charge() {\n HERE(); }}", "Pay.charge"),
        ("a.kt", "fun charge() {\n HERE }", None),
    ],
)
def test_a_line_belongs_to_its_function(file, text, name):
    function = Source(file, text).at(text[: text.index("HERE")].count("\n") + 1)
    assert (function and function.name) == name


def test_rusts_tests_are_told_from_the_code_beside_them():
    text = "fn a() {}\n#[cfg(test)]\nmod tests { fn helper() {} }\n#[test]\n#[ignore]\nfn b() {}\n#[inline]\nfn c() {}"
    assert [each.name for each in Source("a.rs", text).functions if not each.is_test] == ["a", "c"]


@pytest.mark.parametrize(
    ("file", "old", "new", "lines"),
    [
        ("a.py", "def f(a):\n  return g('x', a)", 'def f(a):\n  """Doc."""\n  return (g(\n"x", a,\n))  # why', []),
        ("a.py", "def f():\n  if a:\n    b()\n  c()", "def f():\n  if a:\n    b()\n    c()", [4]),
        ("a.py", "def f(): return 'a\\nb'", "def f(): return 'a\\nc'", [1]),
        ("a.py", "def f():\n  a()\n  b()\ndef g(): pass", "def g(): pass\ndef f():\n  a()", [3]),
        ("a.py", "def f(): return (a + b) * c", "def f(): return a + b * c", [1]),
        ("a.js", "function f(){return 'a'}", '/** Doc. */\nfunction f() {\n  return "a"; // why\n}', []),
        ("a.js", "f(() => 1)", "// why\nf(() => 1)", []),
        ("a.js", "const A = /a+/\nfunction f() {}", "// why\nconst A = /a*/\nfunction f() {}", [2]),
        ("a.js", "function f() { return '// a' }", "function f() { return '// b' }", [1]),
        ("a.go", "package a\nfunc f() { g(1) }", "package a\n// f does.\nfunc f() {\n\tg(1)\n}", []),
        ("a.rs", "fn f() {}", "/// Does.\nfn f() { /* nothing */ }", []),
    ],
)
def test_comments_and_layout_are_no_change(file, old, new, lines):
    assert Source(file, new).changed_since(Source(file, old)) == lines
