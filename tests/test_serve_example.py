"""The launch script's own logic. vLLM needs a GPU, so a shell script stands in for it."""

import os
import subprocess
from pathlib import Path

import yaml

from swemem_plugin.memory.settings import Settings
from tests.support.second_model import PATIENCE

EXAMPLES = Path(__file__).parents[1] / "examples"
VLLM = """#!/bin/sh
echo "$CUDA_VISIBLE_DEVICES $*"
case "$*" in *8000*) touch begun; exec sleep 600;; esac
until [ -e begun ]; do sleep 0.01; done
exit 3
"""


def test_it_serves_what_the_example_config_names_and_stops_both_when_one_fails(tmp_path):
    (tmp_path / "vllm").write_text(VLLM)
    (tmp_path / "vllm").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "AGENT_GPUS": "0,2"}
    done = subprocess.run(
        [EXAMPLES / "serve_vllm.sh"], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=PATIENCE
    )
    agent, second = sorted(done.stdout.replace(" serve ", " hosted_vllm/").splitlines())
    config = yaml.safe_load((EXAMPLES / "vllm_mini.yaml").read_text())["model"]
    summarizer = Settings.parse(config["swemem"]).summarizer
    assert agent.startswith(f"0,2 {config['model_name']} --host 127.0.0.1 --port 8000 --tensor-parallel-size 2 ")
    assert second.startswith(f"1 {summarizer.model} --host 127.0.0.1 --port 8001 --tensor-parallel-size 1 ")
    assert done.returncode == 3
