import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from swemem_plugin.memory.actions import reply_actions, script_actions
from swemem_plugin.memory.actions.shell import Command, pipelines
from swemem_plugin.runs.train.similarity import OTHER_TOOL, SAME_TOOL, similarity
from tests.support.models import Act, as_reply, bash


def score(one, other, styles=("tools", "tools")):
    turns = (bash(turn) if isinstance(turn, str) else turn for turn in (one, other))
    return similarity(*map(reply_actions, map(as_reply, turns, styles, strict=True)))


def editor(command, path, **arguments):
    return Act("str_replace_editor", {"command": command, "path": path, **arguments})


def test_splits_a_script_without_reading_quotes_or_documents_as_operators():
    script = "grep 'a|b; c' \"x y\" 2>/dev/null | head -3 && cat <<'EOF' > new.py\nrm -rf / | z\nEOF\nls # all"
    assert pipelines(script) == [
        [Command(["grep", "a|b; c", "x y"]), Command(["head", "-3"])],
        [Command(["cat"], ["new.py"], "rm -rf / | z\n")],
        [Command(["ls"])],
    ]


@pytest.mark.parametrize("prefix", ["", "cd /testbed && ", "export A=1; cd /testbed\n"])
@pytest.mark.parametrize(
    ("command", "near", "far"),
    [
        ("pytest tests/a.py -x", "python -m pytest tests/a.py -q", "pytest tests/b.py -x"),
        ("pytest tests/a.py::test_one", "pytest tests/a.py::test_one -v | tail -20", "pytest tests/a.py::test_two"),
        ("sed -n 10,60p src/a.py", "nl -ba src/a.py | sed -n '15,60p'", "sed -n 400,450p src/a.py"),
        ("cat src/a.py", "cat -n ./src/a.py", "cat src/b.py"),
        ("grep -rn 'def load' src", "grep -r 'def load' src", "grep -rn 'class Saver' src"),
        ("sed -i 's/x = 1/x = 2/' a.py", "sed -i 's/x = 1/x = 2/g' a.py", "sed -n 's/x = 1/x = 2/' a.py"),
        ("cat > t.py <<EOF\nimport a\na.f(1)\nEOF", "cat <<E > t.py\nimport a\na.f(2)\nE", "cat > t.py <<E\npass\nE"),
        ("git diff a.py", "git diff --stat a.py", "git checkout a.py"),
        ("python t.py", "PYTHONPATH=. timeout 60 python3 t.py", "python t.py && rm -rf build"),
    ],
)
def test_ranks_the_nearer_command_higher(prefix, command, near, far):
    assert score(prefix + near, prefix + command) > max(0.75, score(prefix + far, prefix + command))


def test_a_shared_cd_earns_nothing():
    assert score("cd /testbed && pytest tests/a.py -x", "cd /testbed && ls") == 0
    assert score("cd /testbed/src && cat a.py", "cat /testbed/src/a.py") == 1


def test_the_papers_bounds():
    assert SAME_TOOL <= score("cat a.py", "head lib/b.txt") < 0.5
    assert 0 < score("cat a.py", "python a.py") <= OTHER_TOOL
    assert score(Act("bash", '{"command": "ls'), "ls") == score({"content": "Let me think."}, "ls") == 0


def test_editor_tools_meet_their_shell_equivalents():
    view = editor("view", "/testbed/src/a.py", view_range=[10, 60])
    assert score(view, "sed -n 10,60p src/a.py") > 0.85 > score(view, "sed -n 10,60p src/b.py")
    assert score(view, "str_replace_editor view /testbed/src/a.py --view_range 10 60") == 1
    assert score(editor("create", "/testbed/t.py", file_text="import a\n"), "cat > t.py <<EOF\nimport a\nEOF") > 0.9
    assert score(Act("search_dir", {"search_term": "load", "dir": "src/"}), "grep -rn load src/") > 0.9
    assert score(Act("submit", {}), "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff") == 1


def test_edits_are_compared_by_their_text():
    edit = editor("str_replace", "/testbed/a.py", old_str="return x", new_str="if x:\n    return x")
    near = editor("str_replace", "/testbed/a.py", old_str="return x", new_str="if x > 0:\n    return x")
    far = editor("str_replace", "/testbed/a.py", old_str="import os", new_str="import sys")
    assert 1 > score(edit, near) > score(edit, far) + 0.15
    window = "edit 5:6\nreturn {}\nend_of_edit"
    assert 1 > score(window.format("x + 1"), window.format("x + 2")) > score(window.format("x + 1"), "edit 90:99\npass")


@pytest.mark.parametrize("style", ["text", "thought", "xml"])
def test_every_action_format_reads_the_same(style):
    assert score("grep -n load src/a.py", "grep -n load src/a.py", ("tools", style)) == 1


pieces = st.sampled_from([*"'\"\\\n<>|&;()# ", "<<", "cd", "sed", "python", "-m", "-c", "git", "a/b.py", "1,2p", "EOF"])
scripts = st.lists(pieces | st.text(max_size=3), max_size=20).map(" ".join)


@given(scripts, scripts)
@example("\\  '", "")  # Its one word is a space.
def test_any_text_gets_a_symmetric_score_from_0_to_1(one, other):
    first, second = script_actions(one), script_actions(other)
    assert 0 <= similarity(first, second) == similarity(second, first) <= 1
    assert similarity(first, first) == pytest.approx(1 if first else 0)
