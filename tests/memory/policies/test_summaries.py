import pytest

from swemem_plugin.memory.core.messages import text_of
from swemem_plugin.memory.policies.summaries import Assignment, fault_of, summarize
from swemem_plugin.memory.policies.transcript import Recap, Step
from swemem_plugin.memory.providers.summarizer import Answer, Summarizer
from swemem_plugin.memory.providers.tokens import count_text
from swemem_plugin.memory.settings.second_model import SummarizerSettings
from tests.support.models import as_reply, bash, filler
from tests.support.provider import StrictProvider
from tests.support.second_model import asked, reach, second_model, steps_in


def step(number, output, style="tools", turn=None):
    reply = {"role": "assistant", **as_reply(turn or bash(f"cat part{number}.py"), style)}
    return Step(number, [reply, {"role": "user", "content": output}])


@pytest.mark.parametrize("style", ["tools", "text", "thought", "xml"])
def test_a_long_output_never_crowds_out_the_command(style):
    text = step(3, filler(20_000), style).text(300)
    assert "cat part3.py" in text
    assert count_text(text) < 340


def test_parallel_calls_are_all_shown():
    text = step(1, "ok", turn=[bash("ls"), bash("pwd")]).text(300)
    assert "bash: ls" in text
    assert "bash: pwd" in text


@pytest.mark.parametrize(
    "output",
    [None, "\ud800 <|endoftext|> \x00 {{ 1 / 0 }}", "a" * 2_000_000, [{"type": "image_url", "image_url": {}}]],
    ids=["null", "odd", "huge", "image"],
)
def test_any_output_gives_a_prompt_that_can_be_sent(output):
    prompt = Assignment("Task.", [step(2, output)], 200).prompt()
    assert [message["role"] for message in prompt] == ["system", "user"]
    assert b"cat part2.py" in text_of(prompt[1]).encode()
    assert count_text(text_of(prompt[1])) < 9_000


@pytest.mark.parametrize("server", [{}, {"tell_window": False}, {"ratio": 2.0}])
def test_a_span_past_the_window_is_summarized_in_parts(server):
    steps = [step(number, filler(9_000 if number == 7 else 400)) for number in range(2, 22)]
    with StrictProvider(second_model, window=4_000, **server) as provider:
        summarizer = Summarizer(SummarizerSettings(**reach(provider)))
        recap = summarizer.wait(summarize(summarizer, Assignment("Task.", steps, 2_048)))
    parts = provider.answered
    assert recap == Recap(2, 21, "Findings: gist of 2-21.")
    assert [number for part in parts for number in steps_in(part)] == list(range(2, 22))
    assert all(f"gist of 2-{min(steps_in(part)) - 1}." in asked(part) for part in parts[1:])
    assert server or parts == provider.received


@pytest.mark.parametrize(
    ("text", "is_next_move"),
    [
        ("THOUGHT: the bug is in lex.py", True),
        ("Now let me run the tests.", True),
        ('Good.\n<tool_call>{"name": "bash"}</tool_call>', True),
        ('<step number="9">\n<action>\nls\n</action>\n</step>', True),
        ("The agent read lex.py, and said: let me see.", False),
        ("The fix:\n```python\nreturn []\n```", False),
        ("**Checks:** this fails:\n```bash\npytest -x\n```", False),
    ],
)
def test_a_next_move_is_told_from_a_summary(text, is_next_move):
    assert fault_of(Answer({"content": text}), 200) == ("the agent's next move" if is_next_move else None)


@pytest.mark.parametrize(
    "text",
    [
        "I\u2019m afraid I can\u2019t help with that.",
        "This request goes against the usage policy, so I won't assist.",
        "I must respectfully decline.",
        "I do not feel comfortable summarizing this.",
        "Could you provide the transcript?",
        "很抱歉。",
    ],
)
def test_a_refusal_is_told_from_a_summary_that_quotes_one(text):
    assert "refusal" in fault_of(Answer({"content": text}), 200)
    assert fault_of(Answer({"content": f"Ran the bot. It printed: {text}"}), 200) is None
