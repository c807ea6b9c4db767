"""Context memory for coding agents: SWE-agent, mini-swe-agent, or a loop of your own."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from swemem_plugin.memory.completion import Memory
    from swemem_plugin.memory.policies.base import Policy
    from swemem_plugin.memory.settings import Settings
    from swemem_plugin.runs.readers import read_runs

__all__ = ["Memory", "Policy", "Settings", "SwememError", "read_runs"]

_HOMES = {
    "Memory": "memory.completion",
    "Policy": "memory.policies.base",
    "Settings": "memory.settings",
    "read_runs": "runs.readers",
}


class SwememError(Exception):
    """A failure whose message tells the user the cause. Commands print it without a traceback."""


def __getattr__(name: str) -> object:
    """Each public name is imported when first used, so that importing the package takes no time."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
