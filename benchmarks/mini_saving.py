"""The CPU that mini-swe-agent spends saving its trajectory after every step, stock and with the plugin.

The steps are scripted, with 1,500 tokens of output each. The total is from one timed save at each tenth of the run.
"""

import tempfile
import time
from pathlib import Path

from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

import tests.conftest  # noqa: F401
from swemem_plugin.harness.mini import Model
from swemem_plugin.harness.mini.outputs import take_over_saving
from swemem_plugin.memory.core.dialects import from_mini
from tests.support.models import as_reply, emit, filler


def save_times(model, steps, path):
    agent = DefaultAgent(model, LocalEnvironment(), system_template="", instance_template="")
    agent.add_messages({"role": "system", "content": "You are a programmer."}, {"role": "user", "content": "Fix it."})
    if session := getattr(model, "session", None):
        take_over_saving(agent)
    for step in range(1, steps + 1):
        if session:
            session.observe(map(from_mini, agent.messages[len(session.history) :]))
            session.prompt()
            session.record()
        reply, output = {"role": "assistant", **as_reply(emit(1_500, step))}, filler(1_500, step)
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": output}
        agent.add_messages(reply | {"extra": {"response": {"choices": [reply]}}}, result | {"extra": {"raw": output}})
        if (step + 1) % (steps // 10) == 0:
            agent.save(path)
        elif step % (steps // 10) == 0:
            began = time.process_time()
            agent.save(path)
            yield time.process_time() - began


if __name__ == "__main__":
    for steps in (250, 2_500):
        for name, model in (("stock", LitellmModel), ("plugin", Model)):
            with tempfile.TemporaryDirectory() as folder:
                times = list(save_times(model(model_name="gpt-4o"), steps, Path(folder, "run.traj.json")))
            total = (sum(times) - times[-1] / 2) * steps / 10
            print(f"{steps:>5,} steps, {name:6}: last save {times[-1] * 1e3:6.1f} ms, all saves about {total:6.1f} s")
