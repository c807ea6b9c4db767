"""What a script does to files, read from its text. It is never run: a trajectory may come from anyone."""

import ast
import posixpath
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from swemem_plugin.memory.actions import FILE_NAME

_MAY_WRITE = re.compile(r"\.write|writeFile|inplace|shutil\.|, *['\"][wa]")
_WRITES_A_FILE = re.compile(r"writeFile(?:Sync)?\(|File\.write\(|inplace ?= ?True")
_QUOTED_NAME = re.compile(rf"""['"]({FILE_NAME.pattern})['"]""")
_TEMPLATE_GROUP = re.compile(r"\\(?:[1-9]|g<\w+>)")
"""Marks a string as the replacement of a regular expression, whose escapes are expanded."""
_ONLY_READ = {"print", "find", "index", "startswith", "endswith", "search", "match", "exit", "count", "split", "open"}
_LONGEST_SCRIPT = 200_000
_MOST_NODES = 20_000


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool


@dataclass(frozen=True)
class FileText:
    """A value that is a file's text after some replacements."""

    path: str
    replacements: tuple[Replacement, ...] = ()


@dataclass(frozen=True)
class Handle:
    """A value that is an open file."""

    path: str
    mode: str


@dataclass
class ScriptEffects:
    writes: dict[str, str | FileText | None] = field(default_factory=dict)
    """What each file is given. None where only running the script would tell."""
    reads: set[str] = field(default_factory=set)
    typed: list[str] = field(default_factory=list)
    """The lines of the strings that it may write."""
    writes_elsewhere: bool = False
    """It also writes to a path that it computes."""


@lru_cache(maxsize=256)
def effects_of(script: str) -> ScriptEffects:
    """The result is shared, and must not be changed."""
    if len(script) > _LONGEST_SCRIPT or not _MAY_WRITE.search(script):
        return ScriptEffects()
    named = dict.fromkeys(_QUOTED_NAME.findall(script) if _WRITES_A_FILE.search(script) else ())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(script)
        reader = _PythonReader()
        reader.run(tree.body)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return ScriptEffects(named, set(named))
    return replace(
        reader.effects, writes=named | reader.effects.writes, reads={*named, *reader.effects.reads}, typed=_typed(tree)
    )


def _typed(tree: ast.AST) -> list[str]:
    """The strings that are not merely searched for or printed."""
    skipped: set[ast.AST] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) if name in _ONLY_READ:
                skipped.update(ast.walk(node))
            case ast.Call(func=ast.Attribute(attr="replace" | "sub" | "compile"), args=[old, *_]):
                skipped.update(ast.walk(old))
            case ast.Assign(targets=[ast.Name(name)]) if re.search(
                "old|pattern|search|needle|path|original", name, re.I
            ):
                skipped.update(ast.walk(node))
            case ast.Compare() | ast.Raise() | ast.Assert() | ast.JoinedStr() | ast.Expr(value=ast.Constant()):
                skipped.update(ast.walk(node))
    strings = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in skipped]
    texts = [node.value for node in sorted(strings, key=lambda node: node.lineno) if isinstance(node.value, str)]
    texts = [
        _TEMPLATE_GROUP.sub("", text).replace("\\n", "\n") if _TEMPLATE_GROUP.search(text) else text for text in texts
    ]
    return [
        line.rstrip() for text in texts if re.search(r"\S\s|\s\S", text) for line in text.split("\n") if line.strip()
    ]


class _PythonReader:
    """Follows strings, paths and files' texts through the statements. Any other value is None."""

    def __init__(self) -> None:
        self.effects = ScriptEffects()
        self._names: dict[str, Any] = {}
        self._is_conditional = False
        self._nodes = 0

    def run(self, statements: Sequence[ast.AST]) -> None:
        for statement in statements:
            match statement:
                case (
                    ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    self._bind(target, self._value(value))
                case ast.AugAssign(target=target, value=value):
                    self._bind(target, self._value(ast.BinOp(target, statement.op, value)))
                case ast.Expr(value):
                    self._value(value)
                case ast.FunctionDef(name):
                    self._names[name] = statement
                case ast.With(items=items, body=body):
                    for item in items:
                        self._bind(item.optional_vars, self._value(item.context_expr))
                    self.run(body)
                case ast.Try(body=body, orelse=orelse, finalbody=finalbody):
                    self.run([*body, *orelse, *finalbody])
                case ast.If(test=test, body=body, orelse=orelse) if (expected := self._expected(test)) is not None:
                    self.run(body if expected else orelse)
                case ast.For(target=target, iter=items, body=body) if isinstance(values := self._value(items), list):
                    for each in values:
                        self._bind(target, each)
                        self.run(body)
                case ast.If() | ast.For() | ast.While():
                    was_conditional, self._is_conditional = self._is_conditional, True
                    self._bind(getattr(statement, "target", None), None)
                    self.run([*statement.body, *statement.orelse])
                    self._is_conditional = was_conditional

    def _expected(self, test: ast.expr) -> bool | None:
        """How a script's guard comes out if its edit goes as meant. Whether it did is checked against the file."""
        match test:
            case ast.Compare(left=ast.Name("__name__")):
                return True
            case ast.Compare(ops=[ast.In() | ast.NotIn() as op], comparators=[text], left=left):
                if isinstance(self._value(text), FileText) and isinstance(self._value(left), str):
                    return isinstance(op, ast.In) if not re.search("new", ast.unparse(left)) else None
            case ast.Compare(
                left=ast.Call(func=ast.Attribute(attr="count")),
                ops=[ast.Eq() | ast.NotEq() as op],
                comparators=[ast.Constant(1)],
            ):
                return isinstance(op, ast.Eq)
        return None

    def _bind(self, target: ast.expr | None, value: Any) -> None:
        match target:
            case ast.Name(name):
                is_new = self._names.get(name) in (None, value)
                keeps = (
                    not self._is_conditional
                    or isinstance(value, Handle)
                    or (is_new and not isinstance(value, FileText))
                )
                self._names[name] = value if keeps else None
            case ast.Tuple(elts=targets):
                values = value if isinstance(value, list) and len(value) == len(targets) else [None] * len(targets)
                for each, part in zip(targets, values, strict=True):
                    self._bind(each, part)
            case ast.Subscript(value=container):
                self._bind(container, None)

    def _value(self, node: ast.expr | None) -> Any:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise RecursionError
        match node:
            case ast.Constant(str() | int() as value):
                return value
            case ast.Name(name):
                return self._names.get(name)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._value(item) for item in items]
            case ast.Dict(keys=keys, values=values):
                return {str(self._value(key)): self._value(value) for key, value in zip(keys, values, strict=True)}
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as op, right=right):
                match self._value(left), self._value(right):
                    case str(one), str(other) if len(one) + len(other) < _LONGEST_SCRIPT:
                        return one + other if isinstance(op, ast.Add) else posixpath.join(one, other)
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name), args=args, keywords=keywords):
                owner = node.func.value if isinstance(node.func, ast.Attribute) else None
                modes = [keyword.value for keyword in keywords if keyword.arg in ("mode", "count")]
                return self._call(name, owner, [self._value(each) for each in (*args, *modes)])
        return None

    def _call(self, name: str, owner: ast.expr | None, arguments: list[Any]) -> Any:
        match name, self._value(owner), arguments:
            case "Path" | "str", None, [str(path)]:
                return path
            case "join", None, [str(), str(), *_] if all(isinstance(part, str) for part in arguments):
                return posixpath.join(*arguments)
            case ("open", None, [path, *mode]) | ("open", str() as path, mode):
                handle = Handle(path if isinstance(path, str) else "", str(mode[0]) if mode else "r")
                self.effects.reads |= {handle.path} if "w" not in handle.mode else set()
                return handle
            case ("read", Handle(path), []) | ("read_text", str(path), _):
                self.effects.reads.add(path)
                return self.effects.writes.get(path, FileText(path)) if path else None
            case "replace", FileText(path, done), [str(old), str(new), *count] if count in ([], [1]):
                return FileText(path, (*done, Replacement(old, new, not count)))
            case "items", dict(pairs), []:
                return [list(pair) for pair in pairs.items()]
            case "write" | "writelines", Handle(path, mode), [value]:
                is_whole = "w" in mode and (isinstance(value, FileText) or path not in self.effects.writes)
                self._write(path, value if is_whole else None)
            case "dump", None, [_, Handle(path), *_]:
                self._write(path, None)
            case "write_text", path, [value, *_]:
                self._write(path, value)
            case "copy" | "copy2" | "copyfile" | "move", None, [str(source), str(path)]:
                self._write(path, self.effects.writes.get(source, FileText(source)))
            case "append" | "extend" | "insert" | "pop" | "update", _, _:
                self._bind(owner, None)
            case _, None, _ if isinstance(function := self._names.get(name), ast.FunctionDef):
                outer, self._names = self._names, self._names | {name: None}
                self._names |= zip((parameter.arg for parameter in function.args.args), arguments, strict=False)
                self.run(function.body)
                self._names = outer
        return None

    def _write(self, path: Any, value: Any) -> None:
        if not (path and isinstance(path, str)):
            self.effects.writes_elsewhere = True
        else:
            is_known = isinstance(value, str | FileText) and not self._is_conditional
            self.effects.writes[path] = value if is_known else None
