"""What a digest tells of edits, checks and scratch files."""

import pytest

from swemem_plugin.memory.policies.digest.thoughts import read_thought
from tests.memory.policies.digest.test_digest import folds
from tests.memory.policies.digest.test_reading import edits
from tests.support.models import filler
from tests.support.recordings import step

SOURCE = "def load(text):\n    return parse_strictly(text)\n\n\ndef save(value):\n    return str(value)\n"
FIX = """cat > fix.py <<'EOF'
text = open('src/a.py').read()
if 'parse_strictly(text)' not in text:
    print('Could not find the call')
open('src/a.py', 'w').write(text.replace('parse_strictly(text)', 'parse_loosely(text, retries=3)'))
EOF"""
ERROR = 'Traceback (most recent call last):\n  File "src/a.py", line 2, in load\nNameError: no parse_loosely\n'


def digest(*steps):
    later = [step(f"cat notes_{n}.txt", filler(900, n)) for n in range(24)]
    return folds([step("ls"), step("cat src/a.py", SOURCE), *steps, *later], budget=16_000)[-1].content


def test_a_dead_end_is_told_with_its_aim_its_result_its_cause_and_its_undoing():
    text = digest(
        step("cp src/a.py src/a.py.bak"),
        step(FIX, thought="I will change `load` so that it calls `parse_loosely` and accepts bad input."),
        step("python fix.py"),
        step("python -m app", ERROR, code=1),
        step("cp src/a.py.bak src/a.py", thought="That broke `load`, because `parse_loosely` does not exist here."),
    )
    assert (
        "Step 5 edited a.py with `python fix.py`, undone at step 7 by `cp a.py.bak a.py`.\n"
        "  Step 4: I will change `load` so that it calls `parse_loosely` and accepts bad input.\n"
        "- return parse_loosely(text, retries=3)\n"
        "  Then `python -m app` (step 6): NameError: no parse_loosely (at src/a.py:2 in load)\n"
        "  Step 7: That broke `load`, because `parse_loosely` does not exist here.\n"
    ) in text
    assert "src/a.py.bak (step 3): a copy of a.py, unedited\nfix.py (step 4): edits a.py; run at step 5\n" in text


def test_a_script_that_found_nothing_to_replace_is_no_edit():
    text = digest(step("pytest", "3 passed in 1s\n"), step(FIX), step("python fix.py", "Could not find the call\n"))
    assert "Step 5: editing with `python fix.py` changed nothing: Could not find the call" in text
    assert "step 3, before any change: 3 passed" in text


def test_runs_that_failed_alike_are_counted():
    tries = [
        (step(f"sed -i '2s/.*/    return attempt_{n}(text)/' src/a.py"), step("make", ERROR, code=1)) for n in range(5)
    ]
    text = digest(*(each for pair in tries for each in pair), step("make", "built\n"))
    assert "steps 4-12 (5 runs): NameError: no parse_loosely" in text
    assert "step 13, after the last edit: built" in text


@pytest.mark.parametrize(
    "steps",
    [
        [step("git stash && pytest; git stash pop", "1 failed in 1s\n")],
        [step("git stash"), step("pytest", "1 failed in 1s\n"), step("git stash pop")],
    ],
)
def test_a_stash_that_was_popped_outdates_no_check(steps):
    text = digest(step("sed -i 's/strictly/loosely/' src/a.py"), step("pytest", "4 passed in 1s\n"), *steps)
    assert "step 4, after the last edit: 4 passed" in text
    assert "with your changes stashed: 1 failed" in text
    assert "undone" not in text


def test_a_long_output_is_compared_with_the_one_before_any_change():
    log = "".join(f"line {n} of a log that is the same each time, at 0x{{0}}\n" for n in range(30))
    text = digest(
        step("python repro.py", "SELECT id, body\n" + log.format("a1")),
        step("sed -i 's/strictly/loosely/' src/a.py"),
        step("python repro.py", "SELECT id\n" + log.format("b2")),
    )
    assert "it differs from step 5\n    only at step 3: SELECT id, body\n    only at step 5: SELECT id\n" in text


def test_a_command_that_the_shell_refused_is_no_check():
    error = "bash: -c: line 2: syntax error near unexpected token `('\n"
    assert "## Checks" not in digest(step("sed -i '1a it's (Polish)' src/a.py", error, code=2), step("which python"))


def test_a_scratch_file_is_told_by_its_purpose():
    text = digest(step('cat > repro.py <<EOF\n"""Load a header that has no value."""\nload("a:")\nEOF'))
    assert "repro.py (step 3), never run: Load a header that has no value" in text


@pytest.mark.parametrize("source", [".env", "Makefile", "/etc/app/config.yaml"])
def test_a_copy_of_a_file_that_was_never_shown_is_a_new_file(source):
    assert edits(step(f"cp {source} kept.txt")) == [(1, "kept.txt", "create")]


def test_a_trade_off_outweighs_a_belief_that_is_taken_back():
    thought = (
        "The issue is that `load` never calls `parse`, because the cache answers first.\n\nWait, no. It does call it."
        "\n\nSo my fix is correct, but it will break the existing test."
    )
    assert read_thought(thought).findings[0].text == "So my fix is correct, but it will break the existing test."


def test_an_apology_for_the_form_of_a_reply_is_no_conclusion():
    assert not read_thought("I made a mistake in the previous turn by including two actions.").findings
