"""What a bench needs of this machine. Each check returns what it found, or raises what to do."""

import json
import shutil
import subprocess
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import metadata

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import DATASETS, BenchConfig
from swemem_plugin.runs.bench.instances import INSTALL_BENCH
from swemem_plugin.runs.bench.launch.job import HarnessName
from swemem_plugin.runs.bench.launch.sandbox import sandbox
from swemem_plugin.runs.bench.rows import Maker
from swemem_plugin.runs.bench.rulebook import OWN_PACKAGES, Rulebook

HARNESS_NAMES: dict[HarnessName, str] = {"mini": "mini-swe-agent", "sweagent": "SWE-agent"}
_INSTALL = {
    "mini": "`pip install '.[mini]'` in the plugin's clone",
    "sweagent": "`pip install -e .` in a clone of github.com/SWE-agent/SWE-agent (the PyPI package is a placeholder)",
}


def check_needs(config: BenchConfig, maker: Maker | None) -> None:
    needs = {HARNESS_NAMES[config.harness]: lambda: harness_version(config.harness, probe(config.python))}
    for subject, need in (needs | grading_needs(config, maker)).items():
        try:
            need()
        except SwememError as error:
            raise SwememError(f"{subject}: {error}") from None


def grading_needs(config: BenchConfig, maker: Maker | None) -> dict[str, Callable[[], str]]:
    """Local tasks have no maker. The agent's own back end is a matter of the harness's config."""
    if maker is None:
        return {"sandbox": working_sandbox}
    if config.evaluation == "none":
        return {}
    if maker in OWN_PACKAGES:
        return {"grader": partial(_makers_package, config, maker)}
    in_docker = maker == "swebench" and config.grades_in_docker
    return {"swebench": swebench_version} | ({"Docker": docker_engine} if in_docker else {})


def _makers_package(config: BenchConfig, maker: Maker) -> str:
    with Rulebook(config, maker) as rules:
        rules.ask("plan", [])
    return f"{config.grader_python} has the rules of {DATASETS[maker]}"


def probe(python: str, *flags: str) -> dict[str, str]:
    argv = [python, "-P", "-m", "swemem_plugin.runs.bench.launch.probe", *flags]
    try:
        probed = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        return json.loads(probed.stdout.strip().rpartition("\n")[2])
    except OSError as error:
        raise SwememError(f"{python} does not start ({error.strerror}). Name a Python with --python.") from None
    except ValueError:
        raise SwememError(
            f"{python} cannot load the plugin. It needs Python 3.14 or later, and `-m pip install .` in the clone."
        ) from None


def harness_version(harness: HarnessName, found: dict[str, str]) -> str:
    version = found.get(harness)
    if version is None:
        raise SwememError(f"Not installed. Run {_INSTALL[harness]}, or name the Python that has it with --python.")
    if version.startswith(("0.", "1.", "2.", "3.0.") if harness == "mini" else "0."):
        raise SwememError(f"Version {version} is too old. Run {_INSTALL[harness]}.")
    if harness == "mini":
        return version
    if error := found.get("sweagent_error"):
        raise SwememError(f"It does not import ({error}). Reinstall it with {_INSTALL[harness]}.")
    return f"{version}, commit {found['commit']}" if "commit" in found else version


def working_sandbox() -> str:
    with sandbox({}):
        return "bubblewrap runs local tasks"


def swebench_version() -> str:
    version = next((one.version for one in metadata.distributions(name="swebench")), None)
    if not version or int(version.partition(".")[0]) < 5:
        raise SwememError(f"Version 5 is not installed. Run {INSTALL_BENCH}.")
    return version


def docker_engine() -> str:
    try:
        import docker
    except ImportError:
        raise SwememError(f"Its Python SDK is not installed. Run {INSTALL_BENCH}.") from None
    try:
        with closing(docker.from_env(timeout=5)) as client:
            engine = client.version()
    except (docker.errors.DockerException, OSError) as error:
        if "Permission denied" in str(error):
            raise SwememError("This user may not use the engine. Join the docker group, and log in again.") from None
        raise SwememError(
            "No engine answers. Start Docker or set DOCKER_HOST. With none, see `evaluation` in docs/bench.md."
        ) from None
    if not shutil.which("docker"):
        raise SwememError("The harnesses and swebench also call the `docker` command. Put it on the PATH.")
    emulated = "" if engine["Arch"] == "amd64" else "; SWE-bench's images are amd64, and will run slowly"
    return f"engine {engine['Version']} on {engine['Arch']}{emulated}"


MACHINE: dict[str, Callable[[], str]] = {
    "sandbox": working_sandbox,
    "swebench": swebench_version,
    "Docker": docker_engine,
}
