"""A digest of the code that a function can reach, so that no release can forget to raise a version.

It follows each name from definition to definition through this package's source. Comments, docstrings,
layout and every definition that is not reached leave the digest as it is.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from cvn_assets.files import write_atomically
from cvn_assets.store.fingerprints import digest, fingerprint

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = {
    *("babel", "charset_normalizer", "pyarrow", "python_calamine"),
    *("lightgbm", "numpy", "optuna", "pandas", "scipy", "sympy", "xgboost"),
}
"""Those whose release can change a result. Each is imported under its distribution's name."""
_PLUMBING = ("errors", "events", "store", "pipeline.stage")
"""What carries results to and from a stage, and cannot change them."""

Symbol = tuple[str, str]
"""A module, and a name at its top level."""

library_version = cache(version)


@cache
def code_version(function: Any, templates: tuple[Path, ...] = ()) -> str:
    """Covers `function`, all that it refers to, the libraries that those use, and Jinja `templates`.

    They take a second to work out, so each is kept beside the bytecode, sealed with all that it rests on.
    """
    root = function.__module__, function.__name__
    texts = [
        re.sub(r"\s*\{#.*?#\}", "", path.read_text("utf-8"), flags=re.DOTALL).split() for path in templates
    ]
    basis = _installation(), root, texts
    path = Path(cache_from_source(__file__)).with_suffix(f".{'.'.join(root)}.txt")
    with suppress(OSError, ValueError):
        kept, seal = path.read_text("ascii").split()
        if seal == fingerprint(kept, basis):
            return kept
    found = _work_out(root, texts)
    if not sys.dont_write_bytecode:
        with suppress(OSError):
            write_atomically(path, f"{found} {fingerprint(found, basis)}".encode(), durable=False)
    return found


@cache
def _sources() -> dict[Path, bytes]:
    """Read once, so that no edit can come between a file's digest and its parsing."""
    return {path: path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")) if path.is_file()}


@cache
def _installation() -> str:
    files = {str(path.relative_to(_PACKAGE)): digest(source) for path, source in _sources().items()}
    return fingerprint(sys.version, files, [library_version(name) for name in sorted(_LIBRARIES)])


def _work_out(root: Symbol, texts: list[list[str]]) -> str:
    reached = _reach(root)
    libraries = _LIBRARIES & {module.partition(".")[0] for module, _ in reached}
    # Sorted by text and not by place, so that moving a definition changes nothing either.
    code = sorted(_definition(symbol)[0] for symbol in reached)
    return fingerprint([text for text in code if text], sorted(map(library_version, libraries)), texts)


def _reach(root: Symbol) -> set[Symbol]:
    reached, waiting = set[Symbol](), [root]
    while waiting:
        if (symbol := waiting.pop()) not in reached:
            reached.add(symbol)
            waiting += _definition(symbol)[1]
    return reached


@dataclass
class _Module:
    statements: dict[str, list[ast.stmt]] = field(default_factory=lambda: defaultdict(list))
    """The top-level statements that bind each name. Those that bind none are under "", and always count."""
    imports: dict[str, list[Symbol]] = field(default_factory=lambda: defaultdict(list))
    """What each name stands for, wherever in the module it is imported."""


@cache
def _definition(symbol: Symbol) -> tuple[str, list[Symbol]]:
    """The code of a symbol, and the symbols that it refers to. The name "*" is a whole module."""
    path, name = symbol
    if (module := _parse(path)) is None:
        return "", []
    if name == "*":
        return "", [(path, each) for each in module.statements]
    if name not in module.statements:
        return "", module.imports.get(name, [(f"{path}.{name}", "*")] if name else [])
    nodes = [_Behaviour().visit(statement) for statement in module.statements[name]]
    used = [symbol for node in nodes for symbol in _references(node, path, module)]
    return "".join(map(ast.dump, nodes)), [(path, ""), *used]


def _references(node: ast.AST, path: str, module: _Module) -> Iterator[Symbol]:
    match node:
        case ast.Attribute(value=ast.Name(id=name)) if own := _own_modules(module.imports.get(name, ())):
            yield from ((each, node.attr) for each in own)
        case ast.Name(id=name):
            yield from [(path, name)] if name in module.statements else module.imports.get(name, ())
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _references(child, path, module)


def _own_modules(imported: Iterable[Symbol]) -> list[str]:
    return [f"{package}.{name}" for package, name in imported if _parse(f"{package}.{name}")]


@cache
def _parse(path: str) -> _Module | None:
    """None for plumbing, and for a module of another package."""
    package, *parts = path.split(".")
    stem = _PACKAGE.joinpath(*parts)
    file = next(filter(_sources().__contains__, (stem / "__init__.py", stem.with_suffix(".py"))), None)
    if package != _PACKAGE.name or file is None or {".".join(parts[:1]), ".".join(parts)} & {*_PLUMBING}:
        return None
    tree, module = ast.parse(_sources()[file]), _Module()
    for node in _statements(tree.body):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                module.imports[alias.asname or alias.name].append((node.module or "", alias.name))
        elif isinstance(node, ast.Import):
            for alias in node.names:
                module.imports[alias.asname or alias.name.partition(".")[0]].append((alias.name, "*"))
    for statement in tree.body:
        if not _is_inert(statement):
            for name in _bound_names(statement) or [""]:
                module.statements[name].append(statement)
    return module


def _statements(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """As `ast.walk`, but without entering expressions, which hold no imports and most of the nodes."""
    for node in body:
        yield node
        for part in ("body", "orelse", "handlers", "finalbody", "cases"):
            yield from _statements(getattr(node, part, ()))


def _bound_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) else ()
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _is_inert(statement: ast.AST) -> bool:
    """A docstring, an import, or a block of imports for the type checker."""
    if isinstance(statement, ast.If):
        return all(map(_is_inert, [*statement.body, *statement.orelse]))
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Import | ast.ImportFrom)


class _Behaviour(ast.NodeTransformer):
    """Drops from a definition what cannot change its result."""

    def generic_visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr):
            return node
        return None if _is_inert(node) else super().generic_visit(node)
