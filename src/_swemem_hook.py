"""Attaches the plugin to a harness when, and only if, that harness is imported.

A .pth file loads this into every interpreter of the environment, so it is tiny and imports nothing new.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec


class HarnessFinder:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(("sweagent.", "minisweagent.")):
            return None
        from swemem_plugin.harness.import_hook import PATCHES, patching_spec

        return patching_spec(name, path) if name in PATCHES else None


sys.meta_path.insert(0, HarnessFinder())
