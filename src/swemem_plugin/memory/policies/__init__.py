"""The modes. Each is a `Policy`, which proposes edits for the session to check and commit."""

import pkgutil

from swemem_plugin import SwememError
from swemem_plugin.memory.policies.base import Policy

_BUILT_IN = {
    "tool": "tool.CompressTool",
    "digest": "digest.Digest",
    "background": "background.Background",
    "monitor": "monitor.Monitor",
}


def load_policy(mode: str) -> type[Policy]:
    """The class that a mode's name or an import path stands for. This runs code, so never pass it a trajectory's."""
    try:
        found = pkgutil.resolve_name(f"{__name__}.{_BUILT_IN[mode]}" if mode in _BUILT_IN else mode)
    except (ImportError, AttributeError, ValueError) as error:
        advice = " Is its folder on PYTHONPATH?" * isinstance(error, ModuleNotFoundError)
        raise SwememError(f"swemem.mode: cannot import {mode} ({error}).{advice}") from None
    if not (isinstance(found, type) and issubclass(found, Policy)):
        raise SwememError(f"swemem.mode: {mode} is not a subclass of swemem_plugin.Policy.")
    return found
