"""Every template that TRL ships trains the whole reply and its stop token, or is refused by name."""

import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from swemem_plugin import SwememError
from swemem_plugin.runs.dataset.segments import Segment
from swemem_plugin.runs.dataset.tokens import token_rows
from swemem_plugin.runs.formats.building import tool_call
from tests.support.datasets import turns_in

pytest.importorskip("transformers")
if not find_spec("trl"):
    pytest.skip("TRL is not installed", allow_module_level=True)

TEMPLATES = {path.stem: path for path in Path(find_spec("trl").origin).parent.glob("chat_templates/*.jinja")}
EOS = "<eos>"
STOPS = {  # How a model of each family ends a reply of text, and one with calls. The first that matches holds.
    "cohere": ["<|END_OF_TURN_TOKEN|>"],
    "deepseek": ["<\uff5cend\u2581of\u2581sentence\uff5c>"],
    "gemma4_v[26]$": ["<turn|>"],
    "gemma4|diffusion_gemma": ["<turn|>", "<|tool_response>"],
    "gemma": ["<end_of_turn>"],
    "glm": ["<|user|>", "<|observation|>"],
    "gptoss": ["<|return|>", "<|call|>"],
    "idefics|smolvlm": ["<end_of_utterance>"],
    "inkling": ["<|content_model_end_sampling|>"],
    "laguna": ["</assistant>"],
    "llama3": ["<|eot_id|>"],
    "mistral|tinyllama|llava|olmo3_think|olmo3_instruct(_v.)?$": [EOS],
    "muse": ["<|eot|>"],
    "phi3|phi4_mini": ["<|end|>"],
    "lfm|minicpm|nemotron|olmo3|phi4|qwen|smollm": ["<|im_end|>"],
}
MARKER = re.compile(r"<[|\uff5c][^<>\s]+>|<\w+\|>|<(?:start|end)_of_\w+>|</assistant>")
PARAMETERS = {"type": "object", "properties": {"command": {"type": "string", "description": "What to run."}}}
BASH = {"type": "function", "function": {"name": "bash", "description": "Runs it.", "parameters": PARAMETERS}}
KINDS = {  # A reply's text, its number of calls, and the field of its reasoning.
    "text": (True, 0, None),
    "thought and text": (True, 0, "reasoning"),
    "call": (False, 1, None),
    "text and call": (True, 1, None),
    "parallel calls": (False, 2, None),
    "thought and call": (False, 1, "reasoning"),
    "everything": (True, 2, "reasoning_content"),
}


def tokenizer_with(name, *, markers=True):
    """A token for each byte, and one for each of the template's markers, as its own model has."""
    from tests.support.tiny_models import byte_tokenizer

    tokenizer, source = byte_tokenizer(), TEMPLATES[name].read_text()
    tokenizer.add_special_tokens({"bos_token": "<bos>", "eos_token": EOS})
    tokenizer.add_tokens(MARKER.findall(source) if markers else [], special_tokens=True)
    tokenizer.chat_template, tokenizer.name_or_path = source, name
    return tokenizer


def run_of(kind):
    """A segment of three such replies, and the words that each holds."""
    has_text, calls, reasoning = KINDS[kind]
    messages, words = [{"role": "user", "content": "The task."}], {}
    for step in range(3):
        commands = {f"call{step}{number}000": f"RUN{step}{number}" for number in range(calls)}
        reply = {"role": "assistant", "content": f"SAID{step}" * has_text}
        reply |= {reasoning: f"THOUGHT{step}"} if reasoning else {}
        words[len(messages)] = [*re.findall(r"[A-Z]+\d", str(reply)), *commands.values()]
        if commands:
            reply["tool_calls"] = [tool_call(id, "bash", json.dumps({"command": one})) for id, one in commands.items()]
        results = [{"role": "tool", "tool_call_id": id, "content": "OUTPUT"} for id in commands]
        messages += [reply, *(results or [{"role": "user", "content": "OUTPUT"}])]
    return Segment(messages[: max(words) + 1], dict.fromkeys(words), [BASH] if calls else []), [*words.values()]


def replies_under(tokenizer, segment):
    warnings = []
    return [tokenizer.decode(ids) for _, ids in turns_in(token_rows([segment], tokenizer, warnings.append))], warnings


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_the_whole_reply_and_its_stop_token_are_trained_or_the_template_is_refused(name):
    tokenizer = tokenizer_with(name)
    # A family that TRL adds later must at least end on one of its markers.
    stops = next(
        (stops for family, stops in STOPS.items() if re.match(family, name)), [(*tokenizer.get_added_vocab(),)]
    )
    for kind in KINDS:
        segment, words = run_of(kind)
        try:
            replies, warnings = replies_under(tokenizer, segment)
        except SwememError as error:
            assert f"chat template of {name} " in str(error)
            continue
        thinks = not any(f"{name} has no place for reasoning" in warning for warning in warnings)
        stop = stops[-1] if segment.tools else stops[0]
        for reply, own in zip(replies, words, strict=True):
            found = re.findall(r"(?:SAID|THOUGHT|RUN)\d+|OUTPUT", reply)
            assert sorted(found) == sorted(word for word in own if thinks or "THOUGHT" not in word), (kind, reply)
            assert reply.endswith(stop), (kind, reply)
            assert not isinstance(stop, str) or reply.count(stop) == 1, (kind, reply)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "everything") for name in ("glm4moe", "glm4_7", "qwen3", "qwen3_thinking_2507", "qwen3_6")),
        *((name, "thought and call") for name in ("gptoss", "gemma4", "nemotron_3_nano")),
        *((name, "text and call") for name in ("qwen3_coder", "qwen3_instruct_2507", "qwen2_5")),
        *((name, "text") for name in ("phi3", "llama3_1_v2", "gemma3", "mistral", "smollm2")),
    ],
)
def test_what_a_template_can_hold_is_not_refused(name, kind):
    replies, warnings = replies_under(tokenizer_with(name), run_of(kind)[0])
    assert len(replies) == 3
    assert not any("no place for reasoning" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("gptoss", "parallel calls", "drops parallel tool calls"),
        ("llama3_1", "text and call", "drops some of a reply's text"),
        ("gemma4", "thought and text", "drops a reply's reasoning"),
        ("glm4_7", "call", "no reasoning"),
    ],
)
def test_a_refusal_names_its_cause(name, kind, cause):
    with pytest.raises(SwememError, match=cause):
        replies_under(tokenizer_with(name), run_of(kind)[0])


def test_another_familys_template_has_no_stop_token_for_this_model():
    with pytest.raises(SwememError, match="never learn to stop"):
        replies_under(tokenizer_with("llama3", markers=False), run_of("text")[0])
