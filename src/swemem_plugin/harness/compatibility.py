"""One clear message for a harness that lacks something an adapter relies on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from swemem_plugin import SwememError


@dataclass(frozen=True)
class Harness:
    name: str
    tested: str

    def require(self, owner: object, names: Iterable[str]) -> None:
        if missing := [name for name in names if not hasattr(owner, name)]:
            raise self._lacks(", ".join(missing))

    @contextmanager
    def attaching(self) -> Iterator[None]:
        """For an adapter's imports and set-up."""
        try:
            yield
        except AttributeError as error:
            raise self._lacks(error.name or str(error)) from error
        except ImportError as error:
            if "." not in (error.name or "") and isinstance(error, ModuleNotFoundError):
                raise  # A whole package is not installed, and the error says so.
            raise self._lacks(f"something ({error})") from error

    def _lacks(self, what: str) -> SwememError:
        return SwememError(f"This {self.name} lacks {what}: upgrade swemem-plugin, or use {self.name} {self.tested}.")


SWE_AGENT = Harness("SWE-agent", "v1.1.0")
MINI = Harness("mini-swe-agent", "3.1")
