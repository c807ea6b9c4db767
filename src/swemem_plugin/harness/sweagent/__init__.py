"""SWE-agent: any `agent.swemem` key turns the plugin on."""

from importlib import import_module

from swemem_plugin.harness.import_hook import PATCHES, patch


def install() -> None:
    """Attach to SWE-agent where the start-up hook does not run, as under `python -S` or a `--target` install.

    Call it before importing anything from `sweagent.run`.
    """
    for name in PATCHES:
        if name.startswith("sweagent."):
            patch(import_module(name))
