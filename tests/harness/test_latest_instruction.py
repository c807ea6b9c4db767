"""After a compression, nothing older reads as the latest instruction."""

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.policies.tool import REMINDER
from tests.support.harnesses import all_three, play
from tests.support.models import FINISH, compress, emit

TURNS = [emit(500, seed) for seed in range(20)]


@all_three
def test_a_plan_that_later_steps_overtook_stands_before_them(harness, tmp_path):
    turns = [*TURNS[:4], compress(2, 3, remaining_work="Delete the old parser."), *TURNS]
    outcome = play(harness, tmp_path, turns, {"budget": 6_000})
    prompt = outcome.last_prompt

    assert outcome.events(Compress)[-1].trigger == "forced"
    assert "<remaining_work after_step" not in prompt
    assert prompt.count("Delete the old parser.") == 1
    assert (
        prompt.index("<earlier_plan") < prompt.index("Delete the old parser.") < prompt.rindex("<memory_summary steps")
    )
    outcome.assert_rebuilds()


@all_three
def test_reminders_leave_with_the_compression_that_they_asked_for(harness, tmp_path):
    def turn(request):
        if "<memory_summary steps" in str(request.messages):
            return FINISH
        return compress(2, 12) if str(request.messages).count(REMINDER) == 2 else emit(300)

    outcome = play(harness, tmp_path, [turn] * 40, {"budget": 8_000})
    before, after = (str(request.messages) for request in outcome.provider.received[-2:])

    assert [event.trigger for event in outcome.events(Compress)] == ["agent"]
    assert REMINDER in before
    assert REMINDER not in after
    outcome.assert_rebuilds()
