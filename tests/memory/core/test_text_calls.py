import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swemem_plugin.memory.core.text_calls import PARAMETERS, format_call, parse_call
from swemem_plugin.memory.policies.recall import RECALL_TOOL
from swemem_plugin.memory.policies.tool import COMPRESS_TOOL

TOOLS = [COMPRESS_TOOL, RECALL_TOOL]
MARKUP = ["```", "```bash\n", "\n", " ", "x", "</parameter>", "</function>", "<function=compress>", "<function=bash>"]
MARKUP += ["<command>", "</command>", *(f"<parameter={name}>" for name in PARAMETERS["compress"])]
markup = st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=14).map("".join)
CALL = {"analysis": "a", "start_step_number": "1", "end_step_number": "2", "content": "c", "remaining_work": "r"}


@settings(max_examples=500)
@given(content=markup, wrapper=st.sampled_from(["{}", "Thought.\n{}\n", "```\n{}\n```", "See\n```\ncode\n```\n{}"]))
def test_any_summary_survives(content, wrapper):
    arguments = CALL | {"content": content}

    assert parse_call(wrapper.replace("{}", format_call("compress", arguments)), TOOLS).arguments == arguments


@settings(max_examples=500)
@given(markup)
def test_any_reply_gives_a_call_or_none(reply):
    call = parse_call(reply, TOOLS)

    assert call is None or set(call.arguments or ()) <= set(PARAMETERS[call.name])


@pytest.mark.parametrize(
    "reply",
    [
        "```bash\ncat > notes.md <<EOF\n{}\nEOF\n```",
        "THOUGHT: so.```bash\ncat > notes.md <<EOF\n{}\nEOF\n```",
        "<function=bash>\n<parameter=command>echo '{}'</parameter>\n</function>",
        "<mswea_bash_command>echo '{}'</mswea_bash_command>",
    ],
)
def test_a_command_that_quotes_a_call_is_still_a_command(reply):
    assert parse_call(reply.format(format_call("compress", CALL)), TOOLS) is None


def test_a_mention_or_a_tool_that_is_not_offered_is_no_call():
    assert parse_call("I could use <function=compress> later.\n```\nls\n```", TOOLS) is None
    assert parse_call(format_call("compress", CALL), [RECALL_TOOL]) is None


def test_parameters_may_come_in_any_order():
    assert parse_call(format_call("compress", dict(reversed(CALL.items()))), TOOLS).arguments == CALL


@pytest.mark.parametrize(
    "thought",
    [
        "```ls``` showed nothing.",
        "I ran ```ls```",
        "- It reads:\n  ```c++\n  int x;\n  ```",
        "It reads:\r\n  ```py\r\n  x\r\n```\r",
        "The form is\n```\nlike <function=compress><parameter=analysis>\n```",
        "<think>Perhaps\n```\nls\n</think>",
    ],
)
def test_no_thought_hides_a_call_and_so_sends_its_summary_to_the_shell(thought):
    assert parse_call(f"{thought}\nSo.\n{format_call('compress', CALL)}", TOOLS).arguments == CALL


@pytest.mark.parametrize("body", ['{"content": "```\nrm x\n```"}', '<parameter name="content">\n```\nrm x\n```'])
def test_a_call_in_another_form_is_malformed_and_not_a_command(body):
    assert parse_call(f"So.\n<function=compress>\n{body}\n</function>", TOOLS).arguments is None


def test_a_call_that_was_only_thought_about_is_none():
    assert parse_call(f"<think>\n{format_call('compress', CALL)}\nNo.</think>\n```\nls\n```", TOOLS) is None


@pytest.mark.parametrize(("name", "arguments"), [("compress", CALL), ("recall", {"step_number": "3"})])
def test_a_command_after_the_call_is_no_part_of_it(name, arguments):
    reply = f"{format_call(name, arguments)}\n{format_call('bash', {'command': 'ls'})}"

    assert parse_call(reply, TOOLS).arguments == arguments


@pytest.mark.parametrize("arguments", [{"text": "a"}, {"text": "a", "pin": "yes"}])
def test_any_tool_is_read_by_its_schema(arguments):
    parameters = {"properties": {"text": {}, "pin": {}}, "required": ["text"]}
    tool = {"function": {"name": "take-note", "parameters": parameters}}
    assert parse_call(format_call("take-note", arguments), [tool]).arguments == arguments
