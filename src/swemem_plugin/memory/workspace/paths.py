"""One name for each file, however the agent spells its path."""

import posixpath
import re

_NO_PROJECT = re.compile(r"/(?:tmp|var|usr|opt|etc|dev|proc|bin|lib)(?:/[^/]*)?$|.*/site-packages")
_PROJECT_FOLDER = re.compile(r"/(?:testbed|app|repo|workspace/[^/]+|[^/]+__[^/]+)(?=/|$)")
"""Where benchmark images keep the repository."""


def same_file(one: str, other: str) -> bool:
    """Whether two spellings name one file, as `/testbed/a/b.py` and `./a/b.py` do."""
    short, long = sorted((posixpath.normpath(one), posixpath.normpath(other)), key=len)
    if short == long or not (long.startswith("/") and long.endswith("/" + short)):
        return short == long
    root = long.removesuffix("/" + short)
    if usual := _PROJECT_FOLDER.match(root):
        return usual[0] == root
    return not _NO_PROJECT.match(root)


class PathNames:
    """Names a file by its path from the project's root, or by its absolute path if it lies elsewhere."""

    def __init__(self) -> None:
        self.root: str | None = None
        self.directory = ""
        """Where the agent's commands start."""
        self._spellings: dict[str, list[str]] = {}

    def of(self, path: str, directory: str = "") -> str:
        directory = posixpath.join(self.directory, directory)
        path = posixpath.normpath(posixpath.join(directory, path))
        if self.root is None and (usual := _PROJECT_FOLDER.match(path)):
            self.root = usual[0]
        if self.root is not None:
            return "." if path == self.root else path.removeprefix(self.root.rstrip("/") + "/")
        known = self._spellings.setdefault(posixpath.basename(path), [])
        if not (first := next((other for other in known if same_file(other, path)), None)):
            known[:] = [*known[-50:], path]
        return first or path
