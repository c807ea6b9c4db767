import pytest

from swemem_plugin.memory.actions import read_reply, script_actions
from tests.support.models import Act, as_reply, bash

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"


def call(act, style="tools"):
    [only] = read_reply(as_reply(act, style))[1]
    return only


@pytest.mark.parametrize("style", ["tools", "xml"])
@pytest.mark.parametrize(
    "act",
    [
        Act("str_replace_editor", {"command": "str_replace", "path": "a.py", "old_str": "x", "new_str": "y"}),
        Act("file_editor", {"command": "str_replace", "path": "a.py", "old_str": "x", "new_str": "y"}),
        Act("Edit", {"file_path": "a.py", "old_string": "x", "new_string": "y", "replace_all": False}),
        Act("apply_patch", {"input": PATCH}),
        bash(f"apply_patch <<'EOF'\n{PATCH}\nEOF"),
        bash("str_replace_editor str_replace a.py --old_str x --new_str y"),
    ],
)
def test_an_edit_reads_the_same_in_every_dialect(act, style):
    assert (call(act, style).writes, call(act, style).diff) == (("a.py",), ["-x", "+y"])


@pytest.mark.parametrize(
    "act",
    [
        Act("Read", {"file_path": "a.py", "offset": 3}),
        Act("Bash", {"command": "cat a.py", "description": "Look"}),
        Act("exec_command", {"cmd": "sed -n '1,9p' a.py", "workdir": "/app"}),
        Act("shell", {"command": ["cat", "a.py"]}),
        Act("execute_bash", {"command": "head a.py"}),
        Act("read_file", {"path": "a.py"}),
    ],
)
def test_a_read_names_its_file_in_every_dialect(act):
    assert call(act).reads == "a.py"


def test_a_pipeline_keeps_its_directory_and_its_text_as_typed():
    actions = script_actions("cd src && cat > r.py <<'E'\nx\nE\nP=$(pwd) python r.py 2>&1 | tail -3  # run")
    assert [(action.kind, action.directory, action.source) for action in actions[1:]] == [
        ("write", "src", "cat > r.py <<'E'"),
        ("run", "src", "P=$(pwd) python r.py 2>&1 | tail -3"),
    ]
