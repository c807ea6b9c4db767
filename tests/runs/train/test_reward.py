import threading

import pytest

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.memory.core import markers
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from swemem_plugin.runs.dataset.comem import Example
from swemem_plugin.runs.train.reward import AgentReward, agent_task
from tests.support.models import as_reply, bash
from tests.support.second_model import PATIENCE, asked, reach

LIMIT = 32
BASH = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}
SEEN = [{"role": "user", "content": markers.summary(2, 3, "(the summary)")}]
TASK = agent_task(Example("one", "one", [], LIMIT, None, SEEN, [BASH], as_reply(bash("cat src/parser.py"))))


def agent(request):
    if "down" in asked(request):
        raise Rejected("down", 503)
    if "baffling" in asked(request):
        return {"content": "What?"}
    return as_reply(bash("cat src/parser.py" if "parser" in asked(request) else "pytest"))


def rewards(reward, *summaries, length=5):
    completions = [[{"role": "assistant", "content": summary}] for summary in summaries]
    return reward(completions, [[0] * length] * len(summaries), [TASK] * len(summaries), lambda *metric: None)


@pytest.fixture
def server():
    with Provider(agent) as provider:
        yield provider


@pytest.fixture
def reward(server):
    return AgentReward(SummarizerSettings(**reach(server)), LIMIT, print)


def test_a_failed_call_has_no_reward_and_a_reply_with_no_action_scores_0(reward, server):
    assert rewards(reward, "parser", "lexer", "down", "baffling", "parser") == [1, 0, None, 0, 1]
    assert len(server.received) == 4 and all(request.tools == [BASH] for request in server.received)


def test_a_summary_that_a_live_run_would_discard_ranks_below_the_rest(reward):
    assert rewards(reward, "", "Let me open the parser.") == [-1, 0]
    assert rewards(reward, "parser", length=LIMIT) == [0]


def test_the_agent_is_called_concurrently():
    together = threading.Barrier(4, timeout=PATIENCE)

    def waits_for_the_others(request):
        together.wait()
        return agent(request)

    with Provider(waits_for_the_others) as server:
        reward = AgentReward(SummarizerSettings(**reach(server)), LIMIT, print)
        assert rewards(reward, *(f"parser {number}" for number in range(4))) == [1] * 4


def test_training_stops_when_the_agent_stays_down(reward, capsys):
    for summary in ["down"] * 4 + ["parser"] + ["down"] * 4:
        rewards(reward, summary)
    with pytest.raises(SwememError, match="stopped answering"):
        rewards(reward, "down")
    assert capsys.readouterr().out.count("get no reward") == 1
