"""The start-up hook's work: a patch of ours runs just after each of these modules of a harness is imported."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

PATCHES = {
    "sweagent.agent.agents": "sweagent.patches:patch_agents",
    "sweagent.run.run_replay": "sweagent.patches:patch_replay",
    "minisweagent.models": "mini.misplaced_keys:guard_models",
    "minisweagent.agents.default": "mini.misplaced_keys:guard_agents",
}


def patching_spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """A module's usual spec, with our patch to follow its execution."""
    spec: Any = PathFinder.find_spec(name, path)
    if spec is None:
        return None
    execute = spec.loader.exec_module

    def execute_and_patch(module: ModuleType) -> None:
        execute(module)
        try:
            patch(module)
        except Exception as error:  # A run without the key must go on.
            harness = "SWE-agent" if name.startswith("sweagent") else "mini-swe-agent"
            print(f"swemem-plugin cannot attach to this version of {harness}: {error!r}", file=sys.stderr)

    spec.loader.exec_module = execute_and_patch
    return spec


def patch(module: ModuleType) -> None:
    pkgutil.resolve_name(f"{__package__}.{PATCHES[module.__name__]}")(module)
