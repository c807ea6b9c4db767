"""A replay against the live run that it stands for."""

import pytest

from swemem_plugin.memory.core.events import Compress, Offer
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.replay.baselines import FULL
from swemem_plugin.runs.replay.playback import replayed
from swemem_plugin.runs.replay.study import Study
from tests.support.harnesses import Outcome, Shell, essence, harnesses, play, run_harness
from tests.support.models import Script, bash, compress, emit
from tests.support.provider import StrictProvider
from tests.support.recordings import noise, run_of, step
from tests.support.second_model import is_for_memory

WRITE = "cat > parser.py <<'EOF'\ndef parse_empty_input(text):\n    return []\nEOF"


def events_of(run, kind):
    return [event for event in run.events if isinstance(event, kind)]


@harnesses("mini", "mini-text", "sweagent", "python")
def test_a_replay_sends_what_the_live_run_sent(harness, tmp_path):
    settings = {"mode": "digest", "budget": 8_000, "workspace": "history"}
    live = play(harness, tmp_path, [emit(500), bash(WRITE), *(emit(500, n) for n in range(1, 17))], settings).run
    again = replayed(live, Settings(**settings))
    sent = [[(essence(request.messages), request.tools) for request in run.requests()] for run in (live, again)]
    assert sent[0] == sent[1]
    assert events_of(again, Offer) and "parser.py" in events_of(again, Compress)[0].changes


def test_assumed_summaries_take_the_requests_that_the_agent_s_own_model_gets(tmp_path):
    settings = {"mode": "background", "budget": 9_000, "background": {"lag": 1, "max_tokens": 500}}
    script, summary = Script([emit(500, n) for n in range(26)], "text"), {"content": "Findings:" + " the" * 498}
    with StrictProvider(lambda request: summary if is_for_memory(request) else script(request)) as server:
        live = Outcome(run_harness("mini-text", tmp_path, server.url, settings, Shell()), server, [])
    again = Study.of(Settings(**settings)).replay(live.run)
    score = again.scores["background"]
    assert again.activity.compressions == {"background": len(live.events(Compress))}
    assert score.summary_tokens == 500 * sum(map(is_for_memory, server.received)) > 0
    assert score.tokens == pytest.approx(sum(request.tokens for request in server.received), rel=0.02)


def test_an_agent_s_own_compress_calls_are_left_out_of_a_replay(tmp_path):
    live = play("mini", tmp_path, [emit(300, 1), emit(300, 2), compress(1, 2), bash("ls")], {"mode": "tool"}).run
    again = replayed(live, Settings(mode="digest"))
    assert len(again.replies) == len(live.replies) - 1
    assert [tool["function"]["name"] for tool in again.tools] == ["bash"]


@pytest.mark.parametrize("mode", ["digest", "background"])
def test_a_run_that_stays_dormant_costs_exactly_what_the_full_history_does(mode):
    scores = Study.of(Settings(mode=mode)).replay(run_of(noise(4))).scores
    assert scores[mode] == scores[FULL]


def test_policies_that_share_a_workspace_score_as_each_does_alone():
    edits = [step(f"echo 'setting_number_{n} = {n}' >> settings.py") for n in range(30)]
    run = run_of([one for pair in zip(edits, noise(30), strict=True) for one in pair])
    policies = {str(budget): Settings(mode="digest", budget=budget) for budget in (4_000, 9_000)}
    together = Study(policies, [FULL]).replay(run).scores
    for name, settings in policies.items():
        assert Study({name: settings}, [FULL]).replay(run).scores[name] == together[name]
        assert together[name].tokens < together[FULL].tokens
