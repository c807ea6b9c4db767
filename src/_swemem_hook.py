"""Attaches the plugin to SWE-agent when, and only if, SWE-agent is imported.

A .pth file loads this into every interpreter of the environment, so it is tiny and imports nothing new.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec


class SweAgentFinder:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in ("sweagent.agent.agents", "sweagent.run.run_replay"):
            return None
        from swemem_plugin.harness.sweagent import patching_spec

        return patching_spec(name, path)


sys.meta_path.insert(0, SweAgentFinder())
