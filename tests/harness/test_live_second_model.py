"""A scripted agent and a real second model. Set SWEMEM_LIVE_MODEL and SWEMEM_LIVE_API_BASE to run it."""

import os

import pytest

from swemem_plugin.memory.core.events import Compress, Incident, Spend
from tests.support.harnesses import play
from tests.support.models import bash

MODEL, API_BASE = os.environ.get("SWEMEM_LIVE_MODEL"), os.environ.get("SWEMEM_LIVE_API_BASE")

PARSER = '''def parse(text):
    """Split text into a head token and the rest."""
    tokens = split_tokens(text)
    head = tokens[0]
    return Node(head, [Leaf(token) for token in tokens[1:]])
'''
FAILURE = """tests/test_parser.py::test_empty FAILED
  File "src/parser.py", line 4, in parse
    head = tokens[0]
IndexError: list index out of range
1 failed, 11 passed in 0.21s
"""
OUTPUTS = {
    "ls src tests": "src:\nlexer.py\nnodes.py\nparser.py\n\ntests:\ntest_lexer.py\ntest_parser.py\n",
    "cat src/parser.py": PARSER,
    "pytest tests": FAILURE,
    "cat src/lexer.py": (
        'def split_tokens(text):\n    """Words, without comments."""\n    return text.split("#")[0].split()\n'
    ),
    "cat src/nodes.py": (
        "@dataclass\nclass Leaf:\n    text: str\n\n\n@dataclass\nclass Node:\n    head: str\n    rest: list\n"
    ),
    "grep -rn 'parse(' src tests": (
        "src/parser.py:1:def parse(text):\ntests/test_parser.py:9:    assert parse('') is None\n"
    ),
    "sed -i '4i\\    if not tokens: return None' src/parser.py": "",
    "head -9 src/parser.py": PARSER.replace("    head =", "    if not tokens: return None\n    head ="),
    "pytest tests -q": "............\n12 passed in 0.19s\n",
    "git status --short": " M src/parser.py\n",
    "git diff": "--- a/src/parser.py\n+++ b/src/parser.py\n@@ -3,2 +3,3 @@\n+    if not tokens: return None\n",
    "ruff check src": "src/parser.py:4:18: E701 Multiple statements on one line (colon)\nFound 1 error.\n",
}
SETTINGS = {
    "background": {"budget": 2_400, "background": {"every": 8, "lag": 2, "swap": "at_once"}},
    "monitor": {"budget": 2_400, "monitor": {"judge_share": 0, "pressure_from": 0.7, "pressure_certain": 0.7}},
}


@pytest.mark.skipif(not (MODEL and API_BASE), reason="SWEMEM_LIVE_MODEL and SWEMEM_LIVE_API_BASE are not set")
@pytest.mark.parametrize("mode", SETTINGS)
def test_what_it_writes_reaches_the_agent(mode, tmp_path):
    swemem = {"mode": mode, "summarizer": {"model": MODEL, "api_base": API_BASE, "timeout": 900}, **SETTINGS[mode]}
    outcome = play("mini", tmp_path, map(bash, OUTPUTS), swemem, outputs=OUTPUTS)

    assert outcome.finished
    assert outcome.events(Compress), outcome.events(Incident)
    assert outcome.events(Compress)[-1].summary in outcome.last_prompt
    assert all(spend.usage.completion_tokens for spend in outcome.events(Spend))
    outcome.assert_rebuilds()
