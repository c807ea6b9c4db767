"""examples/training_loop.sh, with the real bench and torchrun. A scripted server stands in for vLLM."""

import itertools
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import httpx
import pytest
import yaml

pytest.importorskip("torch")

from swemem_plugin.cli.demo.provider import Provider
from tests.support.bench import FIXES, needs_sandbox, solver, task_of

LOOP = Path(__file__).parents[3] / "examples" / "training_loop.sh"


class AdapterServer(Provider):
    """Solves each task at its first try only, and serves only the adapters that are loaded."""

    def __init__(self):
        super().__init__(self._reply)
        self.loaded, self._tries, self._botched = {"round-0": None}, defaultdict(itertools.count), ()

    def _reply(self, request):
        assert request.body["model"] in self.loaded
        if (task := task_of(request)) and len(request.messages) == 2:
            self._botched = FIXES if next(self._tries[task]) else ()
        return solver(self._botched)(request)

    def respond(self, path, body, headers):
        if path.endswith("/unload_lora_adapter"):
            del self.loaded[body["lora_name"]]
        elif path.endswith("/load_lora_adapter"):
            self.loaded[body["lora_name"]] = json.loads(Path(body["lora_path"], "adapter_config.json").read_text())
        else:
            return super().respond(path, body, headers)
        return {}


@needs_sandbox
def test_each_round_rolls_out_with_the_last_rounds_adapter(tiny_model, tmp_path):
    (tmp_path / "vllm").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "vllm").chmod(0o755)
    bench = yaml.safe_load(LOOP.with_suffix(".yaml").read_text()) | {"rollouts": 2, "workers": 1}
    (tmp_path / "bench.yaml").write_text(yaml.safe_dump(bench))
    variables = {"ROUNDS": 2, "PROBLEMS": 1, "TRAIN_GPUS": -1, "BENCH": tmp_path / "bench.yaml"}
    variables["PATH"] = os.pathsep.join(map(str, [tmp_path, Path(sys.executable).parent, os.environ["PATH"]]))

    with AdapterServer() as server:
        variables["PORT"] = httpx.URL(server.url).port
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        subprocess.run([LOOP, tiny_model, "local", tmp_path / "out"], env=environment, check=True)

    assert {request.body["model"] for request in server.received} == {"round-0", "round-1"}
    assert list(server.loaded) == ["round-0", "round-2"] and server.loaded["round-2"]["r"] == 16
    report = json.loads((tmp_path / "out" / "round-2" / "training.json").read_text())
    assert report["plan"]["model"] == str(tmp_path / "out" / "round-1")
