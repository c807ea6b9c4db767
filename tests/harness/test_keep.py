"""`compress` keeps output by reference."""

import pytest

from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import text_of
from tests.support.harnesses import TASK, harnesses, play
from tests.support.models import Act, bash, compress, emit

PARSE = "def parse(text):\n    if not text:\n        raise ValueError(text)\n    return text.split()"
OUTPUTS = {
    "cat lex.py": f"import re\n\n\n{PARSE}\n\n\ndef unrelated():\n    return 1\n\n\nEND = 0\n",
    "pytest": "2 failed",
}
READING = [bash("cat lex.py"), bash("pytest"), emit(900), emit(900, 1)]


def keeping(first, last, keep):
    return Act("compress", compress(first, last).arguments | {"keep": keep})


@harnesses()
def test_named_output_stays_without_being_retyped(harness, tmp_path):
    outcome = play(harness, tmp_path, [*READING, keeping(1, 3, "1:parse, 2")], {}, outputs=OUTPUTS)

    assert PARSE in outcome.last_prompt
    assert "2 failed" in outcome.last_prompt
    assert "unrelated" not in outcome.last_prompt
    outcome.assert_rebuilds()


@pytest.mark.parametrize("keep", [["1:parse", "9", "1:absent", "lex.py", 3], '["1: parse", "9", "1:absent", "?", 3]'])
def test_a_bad_reference_is_named_and_costs_only_itself(keep, tmp_path):
    outcome = play("python", tmp_path, [*READING, keeping(1, 3, keep)], {}, outputs=OUTPUTS)

    assert PARSE in outcome.last_prompt
    assert outcome.last_prompt.count("Not kept: ") == 4


def test_kept_output_never_lands_on_the_task(tmp_path):
    turns = [*READING, keeping(1, 4, "1:parse"), emit(900, 2), compress(1, 4)]
    outcome = play("python", tmp_path, turns, {}, outputs=OUTPUTS)

    assert [(event.last, bool(event.kept)) for event in outcome.events(Compress)] == [(3, True), (4, False)]
    for task in {text_of(request.messages[1]) for request in outcome.provider.received}:
        assert task.startswith(TASK)
        assert "def parse" not in task


def test_an_edited_function_is_kept_as_it_is_now(tmp_path):
    turns = [*READING, bash("sed -i 's/raise ValueError(text)/return []/' lex.py"), keeping(1, 4, "1:parse")]
    [event] = play("python", tmp_path, turns, {}, outputs=OUTPUTS).events(Compress)

    assert PARSE.replace("raise ValueError(text)", "return []") in event.kept


def test_the_papers_preset_has_the_papers_five_arguments(tmp_path):
    outcome = play("python", tmp_path, [*READING, keeping(1, 3, "1:parse")], {"recall": False}, outputs=OUTPUTS)

    assert len(outcome.provider.received[0].tools[1]["function"]["parameters"]["properties"]) == 5
    assert "def parse" not in outcome.last_prompt
