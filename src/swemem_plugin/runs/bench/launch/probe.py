"""Prints, as JSON, what this Python holds. With `--hook`, it imports SWE-agent to see whether the plugin attaches."""

import json
import sys
from importlib import import_module, metadata
from importlib.util import find_spec

_PACKAGES = {
    "plugin": ("swemem_plugin", "swemem-plugin"),
    "litellm": ("litellm", "litellm"),
    "mini": ("minisweagent", "mini-swe-agent"),
    "sweagent": ("sweagent", "sweagent"),
}


def probe(try_hook: bool) -> dict[str, str]:
    found = {"python": sys.version.split()[0]}
    for name, (module, distribution) in _PACKAGES.items():
        if find_spec(module):
            found[name] = next((one.version for one in metadata.distributions(name=distribution)), "from source")
    if "_swemem_hook" in sys.modules:
        found["hook"] = "loaded"
    if try_hook and "sweagent" in found:
        try:
            if "swemem" in import_module("sweagent.agent.agents").DefaultAgentConfig.model_fields:
                found["hook"] = "attached"
            # Releases and the main branch report the same version.
            if (commit := import_module("sweagent").get_agent_commit_hash()) != "unavailable":
                found["commit"] = commit[:8]
        except Exception as error:
            found["sweagent_error"] = repr(error)
    return found


if __name__ == "__main__" and find_spec("litellm"):  # Without it, the plugin is only on the path.
    print("\n" + json.dumps(probe("--hook" in sys.argv)))
