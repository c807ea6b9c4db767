"""One run of mini-swe-agent with its stock `mini.yaml`, on a folder of this machine."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from minisweagent.agents import get_agent
from minisweagent.config import get_config_from_spec
from minisweagent.environments import get_environment
from minisweagent.models import get_model
from minisweagent.utils.serialize import recursive_merge

from swemem_plugin.memory.providers.models import load_litellm


def copy_example(repository: Path) -> Path:
    """The example as a git repository, from which the plugin reads what the agent has changed."""
    shutil.copytree(Path(__file__).with_name("example-repo"), repository, ignore=shutil.ignore_patterns("*cache*"))
    (repository / ".gitignore").write_text("__pycache__/\n")
    if git := shutil.which("git"):
        commit = ["-c", "user.name=swemem", "-c", "user.email=swemem@localhost", "commit", "-qm", "Start"]
        for arguments in (["init", "-q", "-b", "main"], ["add", "-A"], commit):
            # With none of the user's settings, such as hooks or signing.
            subprocess.run([git, *arguments], cwd=repository, env={"GIT_CONFIG_NOSYSTEM": "1"}, check=True)
    return repository


def run_example(
    task: str, repository: Path, trajectory: Path, *overlays: Any, confirm: bool = False
) -> tuple[str, str]:
    """Returns the exit status and any error. With `confirm`, mini asks before each command."""
    load_litellm().suppress_debug_info = True
    logging.getLogger("minisweagent.swemem").setLevel(logging.WARNING)  # The demo tells the story itself.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    config = recursive_merge(
        *(spec if isinstance(spec, dict) else get_config_from_spec(spec) for spec in ("mini.yaml", *overlays)),
        {
            "agent": {"output_path": trajectory, "step_limit": 60, "confirm_exit": False},
            "model": {"cost_tracking": "ignore_errors"},
        },
    )
    environment = get_environment(config["environment"] | {"cwd": str(repository)}, default_type="local")
    model = get_model(config=config["model"])
    agent = get_agent(model, environment, config["agent"], default_type="interactive" if confirm else "default")
    # Set in this process and not in the config, which mini saves.
    previous, os.environ["PATH"] = os.environ.get("PATH", ""), path
    try:
        agent.run(task)
    except Exception:
        if not agent.messages or agent.messages[-1].get("role") != "exit":
            raise
    finally:
        os.environ["PATH"] = previous
    outcome = agent.messages[-1]["extra"]
    return outcome["exit_status"], outcome.get("exception_str", "")
