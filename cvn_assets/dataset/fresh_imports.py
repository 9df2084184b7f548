"""Importing a user's own modules from their present source, for the length of one call."""

import importlib
import pkgutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

_NEVER_THE_USERS = {*sys.stdlib_module_names, "__main__", "cvn_assets"}
# The import system is shared by all threads, and Dagster evaluates sensors in several.
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def fresh_imports(folder: Path | None) -> Iterator[None]:
    """Within the block, modules in `folder` can be imported, unless a library has the same name.

    Whatever is no library is read anew and forgotten afterwards. Libraries stay: many cannot be loaded twice.
    """
    with _ONE_AT_A_TIME:
        importlib.invalidate_caches()
        folders = [str(folder)] if folder else []
        finder, path = _Finder(folders), sys.path
        hidden = _take_modules(finder.siblings)
        sys.meta_path.insert(0, finder)
        # For folders without an `__init__.py`, and for processes that the user's code starts.
        sys.path = [*path, *folders]
        try:
            yield
        finally:
            sys.path = path
            sys.meta_path.remove(finder)
            _take_modules(finder.imported)
            sys.modules.update(hidden)


def _take_modules(packages: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}


class _Finder:
    def __init__(self, folders: list[str]) -> None:
        self._folders = folders
        self._installed = [entry for entry in sys.path if any(Path(entry).glob("*.dist-info"))]
        names = (module.name for module in pkgutil.iter_modules(folders))
        self.siblings = {name for name in names if not self._is_library(name)}
        self.imported = set[str]()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in self.imported and (name != package or self._is_library(name)):
            return None
        if spec := PathFinder.find_spec(name, self._folders if name in self.siblings else path):
            self.imported.add(package)
            if isinstance(spec.loader, SourceFileLoader):
                spec.loader = _UncachedLoader(name, spec.loader.path)
        return spec

    def _is_library(self, name: str) -> bool:
        return name in _NEVER_THE_USERS or PathFinder.find_spec(name, self._installed) is not None


class _UncachedLoader(SourceFileLoader):
    """A `.pyc` file passes for current after an edit that keeps the source's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)
