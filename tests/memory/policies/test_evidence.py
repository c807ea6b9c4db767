import json

import pytest

from swemem_plugin.memory.actions import split_action
from swemem_plugin.memory.policies.evidence import Sources, evidence_in, missing_from
from tests.support.recordings import messages_of, step


def test_evidence_is_compound_names_and_long_lines():
    command = "grep getValue a_b plainword\n  short_line\n"
    assert evidence_in(command) == {"getValue", "short_line", "grep getValue a_b plainword"}


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("It has\n```python\nx\n```\nso:\n```\nls\n```", "ls"),
        ("Run\n```bash\nls\n```\nto get\n```text\na.py\n```", "ls"),
        ("```bash\ncat > a.md <<E\n```python\nx\n```\nE\n```", "cat > a.md <<E\n```python\nx\n```\nE"),
        ("So.\n<mswea_bash_command>ls</mswea_bash_command>", "ls"),
        ("No command.", ""),
    ],
)
def test_a_text_reply_s_action(reply, action):
    assert split_action(reply)[1] == action


def test_only_what_an_output_showed_first_counts():
    history = messages_of(
        [step("echo my_own_name", "my_own_name from_output"), step("use my_own_name from_output x_new_name")]
    )
    assert Sources(history, 2).used_by(4) == {"from_output"}


def test_a_line_is_visible_inside_a_json_output():
    line = 'print("a line with quotes in it")'
    message = {"role": "tool", "content": json.dumps({"returncode": 0, "output": line}) + "\n[step 1 | 9 tokens left]"}
    assert missing_from([message], [line, "absent"]) == {"absent"}
