from dataclasses import replace

from swemem_plugin.memory.providers.tokens import count_message
from swemem_plugin.runs.replay.baselines import full_history, last_n_observations
from swemem_plugin.runs.replay.scores import Scorer, as_measured
from tests.support.recordings import noise, run_of, step


def test_the_full_history_pays_afresh_for_each_message_once():
    run = run_of(noise(3))
    sizes = [sum(map(count_message, run.history[:at])) for at in (2, 4, 6)]
    score = Scorer(run, sizes[-1]).score(full_history(run))
    assert (score.steps, score.tokens, score.fresh_tokens, score.runs_over) == (3, sum(sizes), sizes[-1], 0)
    assert Scorer(run, sizes[-1] - 1).score(full_history(run)).runs_over == 1


def test_a_step_is_blind_when_its_evidence_has_left_the_prompt():
    run = run_of([step("ls", "secret_name\n"), *noise(2), step("cat secret_name"), step("rm secret_name")])
    scorer = Scorer(run, 32_768)
    assert scorer.score(full_history(run)).blind_steps == 0
    assert scorer.score(last_n_observations(run, 3, 1)).blind_steps == 0
    assert scorer.score(last_n_observations(run, 2, 1)).blind_steps == 1


def test_demonstrations_and_reasoning_are_not_measured():
    run = run_of(noise(3))
    run.history[4]["reasoning_content"] = "Hmm."
    measured = as_measured(replace(run, head=4, demos=frozenset({2, 3})))
    assert (measured.head, measured.replies) == (2, [2, 4])
    assert "reasoning_content" not in measured.history[2]
