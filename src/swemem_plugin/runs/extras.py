"""Libraries that only some formats need."""

from importlib import import_module
from typing import Any

from swemem_plugin import SwememError


def require(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SwememError(f"This needs {error.name}: run `pip install '.[export]'` in the clone.") from None
