import subprocess
import sys

from tests.support.harnesses import needs_sweagent


def python(code, *options):
    return subprocess.run([sys.executable, *options, "-c", code], capture_output=True, text=True, check=True)


def test_an_unrelated_interpreter_loads_only_the_hook():
    assert (
        python("import sys; print([name for name in sys.modules if 'swemem' in name])").stdout == "['_swemem_hook']\n"
    )


def test_help_loads_nothing_heavy():
    heavy = ("litellm", "torch", "pydantic", "jinja2", "tiktoken", "yaml")
    assert (
        python(f"import sys, swemem_plugin.cli; print([name for name in {heavy} if name in sys.modules])").stdout
        == "[]\n"
    )


@needs_sweagent
def test_install_does_what_the_hook_does():
    code = """
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__name__ != "HarnessFinder"]
from sweagent.agent.agents import DefaultAgentConfig
assert "swemem" not in DefaultAgentConfig.model_fields
from swemem_plugin.harness.sweagent import install
install()
from sweagent.run.run_single import RunSingleConfig
print(RunSingleConfig(agent={"model": {"name": "x"}, "swemem": {"budget": 999}}).agent.swemem.budget)
"""
    assert python(code).stdout.endswith("999\n")
