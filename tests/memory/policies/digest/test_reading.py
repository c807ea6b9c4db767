import json

import pytest

from swemem_plugin.memory.actions import read_reply
from swemem_plugin.memory.policies.digest.definitions import definitions_in
from swemem_plugin.memory.policies.digest.outcomes import outcome_of
from swemem_plugin.memory.policies.digest.thoughts import read_thought
from swemem_plugin.memory.workspace.inference.history import Inference, read_step
from swemem_plugin.memory.workspace.paths import PathNames
from tests.support.models import Act, as_reply, bash
from tests.support.recordings import step

PATCH = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: src/a.py\n-x\n+y\nEOF"


def edits(*steps):
    inference = Inference()
    for number, messages in enumerate(steps, 1):
        inference.follow(number, read_step(messages, inference.names))
    return [(edit.step, edit.path, edit.kind) for edit in inference.tree.edits]


def shown(command, result):
    reply, message = step(command)
    [(_, output)] = read_step([reply, message | {"content": result}], PathNames()).calls
    return tuple(output.lines)


@pytest.mark.parametrize("style", ["tools", "text", "xml", "thought_action"])
def test_every_action_format_gives_the_same_command(style):
    thought, [action] = read_reply(as_reply(bash("cd /repo && cat > a.py <<EOF\nx = 1\nEOF"), style))
    assert (thought.strip(), action.head, action.body) == ("Next.", "cat > a.py <<EOF", ("x = 1", "EOF"))


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("sed -n '7,8p' src/a.py", "<returncode>0</returncode>\n<output>\n    x = 1\n    y = 2\n</output>"),
        ("sed -n '7,8p' src/a.py", json.dumps({"returncode": 0, "output": "    x = 1\n    y = 2\n"}, indent=2)),
        ("head -8 src/a.py | tail -n +7", "    x = 1\r\n    y = 2\r\n"),
        (Act("shell", {"command": ["bash", "-lc", "nl -ba src/a.py"]}), "     7\t    x = 1\n     8\t    y = 2"),
        ("git grep -n -A1 'x =' || true", "src/a.py:7:    x = 1\nsrc/a.py-8-    y = 2"),
        ("# Look closer\ncd /testbed\nnl -ba src/a.py | sed -n '7,8p'", "     7\t    x = 1\n     8\t    y = 2"),
        ("grep -n -A1 'x =' src/a.py", "7:    x = 1\n8-    y = 2"),
        ("grep -rn -A1 'x =' .", "./src/a.py:7:    x = 1\n./src/a.py-8-    y = 2"),
        ("scroll_down", "[File: src/a.py (8 lines total)]\n(6 more lines above)\n7:    x = 1\n8:    y = 2\nbash-$"),
        (
            Act("str_replace_editor", {"command": "view", "path": "src/a.py", "view_range": [7, 8]}),
            "OBSERVATION:\nHere's the result of running `cat -n` on src/a.py:\n     7\t    x = 1\n     8\t    y = 2\n",
        ),
    ],
)
def test_source_gets_its_path_and_line_numbers(command, result):
    assert shown(command, result) == (("    x = 1", "src/a.py", 7), ("    y = 2", "src/a.py", 8))


def test_no_line_number_is_made_up_after_a_cut():
    lines = shown("cat a.py", "<output_head>\nfirst\nsec\n</output_head>\n<output_tail>\nrd\nlast\n</output_tail>")
    assert lines == (("first", "a.py", 1), ("", None, None), ("last", "a.py", None))


def test_files_read_between_captions_are_told_apart():
    lines = shown("sed -n '1,9p' a.py; echo ---; cat b.py", "x = 1\n---\ny = 2\n")
    assert lines == (("x = 1", "a.py", 1), ("---", None, None), ("y = 2", "b.py", 1))


@pytest.mark.parametrize("error", ["cat: a.py: No such file or directory", "File a.py not found"])
def test_a_missing_file_s_error_is_not_its_text(error):
    assert shown("cat a.py", error) == ((error, None, None),)


@pytest.mark.parametrize(
    ("output", "code"), [("bash: apply_patch: command not found", 127), ("error: unrecognized input", 0)]
)
def test_a_patch_that_failed_changed_nothing(output, code):
    assert not edits(step(PATCH, output, code=code))


def test_a_rejected_edit_is_not_taken_for_the_file():
    result = (
        "Your proposed edit has introduced new syntax error(s).\nThis is how your edit would have looked if applied\n"
        "[File: a.py (1 lines total)]\n1:x = (\nThis is the original code before your edit\n"
        "[File: a.py (1 lines total)]\n1:x = 1\n"
    )
    command = "edit 1:1\nx = (\nend_of_edit"
    assert [line.text for line in shown(command, result) if line.path] == ["x = 1"]
    assert not edits(step(command, result))


SCRIPT = "path = 'src/a.py'\ntext = open(path).read()\nopen(path, 'w').write(text.replace('x', 'y'))\nEOF"


@pytest.mark.parametrize(
    "edit",
    [
        [step("sed -i 's/x/y/' /repo/src/a.py")],
        [step(Act("str_replace_editor", {"command": "str_replace", "path": "src/a.py", "old_str": "x"}))],
        [step("edit 1:1\ny\nend_of_edit", "[File: /repo/src/a.py (1 lines total)]\n1:y\n")],
        [step("str_replace_editor str_replace src/a.py --old_str 'x' --new_str 'y'")],
        [step(PATCH)],
        [step(f"{PATCH}\npytest", "FAILED tests/test_a.py::test_x", code=1)],
        [step(f"python - <<'EOF'\n{SCRIPT}")],
        [step(f"cat > fix.py <<'EOF'\n{SCRIPT}"), step("python fix.py", code=1), step("python fix.py")],
    ],
)
def test_an_edit_is_recognised_at_the_step_that_makes_it(edit):
    made = edits(step("cat src/a.py", "x\n"), *edit)
    assert [each for each in made if each[1] == "src/a.py"] == [(1 + len(edit), "src/a.py", "edit")]


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Traceback (most recent call last):\n  File 'a.py'\nKeyError: 'x'\nDone", "KeyError: 'x'"),
        (">   assert f() == 2\nE   assert 1 == 2\n== 1 failed in 0.1s ==", "E   assert 1 == 2"),
        ("--- FAIL: TestAdd\n    add_test.go:9: got 1\nFAIL", "add_test.go:9: got 1"),
        ("error[E0308]: mismatched types\n --> src/lib.rs:2:5", "error[E0308]: mismatched types"),
        ("a.c:3:1: error: expected ';'\nmake: *** [all] 1", "a.c:3:1: error: expected ';'"),
        ("  ● adds\n    Expected: 6\n    Received: 2\nTests: 1 failed", "Received: 2"),
        ("assertion `a == b` failed\nerror: test failed, to rerun pass `--lib`", "assertion `a == b` failed"),
        ("a line of the log\n" * 30 + "the end", "the end"),
        ("10%\r50%\r\x1b[32m100%\x1b[0m", "100%"),
        ("a line of the log\n" * 30 + "=== 30 passed in 1s ===\ncleaning up", "30 passed"),
        ("", "no output"),
    ],
)
def test_an_outcome_is_the_line_that_tells_most(output, outcome):
    assert outcome in outcome_of(tuple(line.text for line in shown("make test", output)), 0).text(2)


@pytest.mark.parametrize(
    "signature",
    [
        "async def parse(text):",
        "func (p *Parser) parse(text string) error {",
        "pub fn parse<'a>(text: &'a str) -> Node {",
        "export async function parse(text) {",
        "public static List<Node> parse(String text) throws IOException {",
        "static int parse(const char *text) {",
        "parse(struct conn *peer, size_t length) {",
        "export const parse = async (text: string) => {",
    ],
)
def test_definitions_are_found_in_any_language(signature):
    lines = [signature, "    if (ready(text)) {", "        go();", "", "later()"]
    assert [(found.name, found.start, found.end) for found in definitions_in(lines, ends_file=False)] == [
        ("parse", 0, 3)
    ]
    assert [found.is_whole for found in definitions_in(lines[:3], ends_file=False)] == [False]


def test_a_conclusion_is_the_finding_without_the_cheer_or_the_plan():
    thought = "Great! The issue is that `load` returns None. So `parse` fails later. Let me look at `load` next."
    assert read_thought(thought).findings[0].text == "The issue is that `load` returns None. So `parse` fails later."


@pytest.mark.parametrize(
    "thought",
    [
        "Now let me check whether the issue is in `load`.",
        "Great, we've found the `Parser` class. Thank you for opening the file.",
    ],
)
def test_plans_and_cheer_are_no_conclusion(thought):
    assert not read_thought(thought).findings
