"""`save_token_ids`, from the server's response to GRPO's rows."""

import json

import pytest

from swemem_plugin import SwememError
from swemem_plugin.memory.core.messages import full_text
from swemem_plugin.runs.dataset.grpo import rollouts
from swemem_plugin.runs.dataset.source import Source, Tally
from swemem_plugin.runs.dataset.tokens import IGNORED, token_rows
from tests.support.datasets import LENIENT, turns_in
from tests.support.harnesses import Shell, both_harnesses, run_harness
from tests.support.models import Script, compress, emit
from tests.support.provider import StrictProvider


class ByteTokenizer:
    def __init__(self, encoding="utf-8"):
        self.encoding = encoding

    def __len__(self):
        return 256

    def decode(self, ids):
        return bytes(ids).decode(self.encoding)


class TokenServer(StrictProvider):
    """Answers `return_token_ids` as vLLM does, with a token for each byte."""

    def __init__(self, turns):
        super().__init__(Script(turns))
        self.sampled, self.logprobs = [], []

    def respond(self, path, body, headers):
        response = super().respond(path, body, headers)
        if not (body.get("return_token_ids") and body.get("logprobs")):
            return response
        [choice] = response["choices"]
        turns = "".join(f"<{message['role']}>{full_text(message)}<end>\n" for message in body["messages"])
        prompt, reply = list(f"{turns}<assistant>".encode()), list(f"{full_text(choice['message'])}<end>".encode())
        logprobs = [-(len(self.logprobs) + n + 1) / 1024 for n in range(len(reply))]
        self.sampled.append((prompt, reply))
        self.logprobs += logprobs
        content = [{"token": "x", "logprob": value, "bytes": [120], "top_logprobs": []} for value in logprobs]
        choice |= {"token_ids": reply, "logprobs": {"content": content}}
        return response | {"prompt_token_ids": prompt}


def roll_out(harness, folder, turns):
    folder.mkdir()
    with TokenServer(turns) as server:
        path = run_harness(harness, folder, server.url, {"save_token_ids": True, "store_queries": False}, Shell())
    (folder / "reward.json").write_text(json.dumps({"task": int(not turns)}))
    return path, server


@both_harnesses
def test_the_servers_own_ids_and_logprobs_reach_grpo(harness, tmp_path):
    _, server = roll_out(
        harness, tmp_path / "a", [emit(200), {"content": "No call."}, emit(9), compress(1, 1), emit(9)]
    )
    roll_out(harness, tmp_path / "b", [])
    failed = next(rollouts(Source([tmp_path]), LENIENT, Tally()))
    rows = token_rows(failed.segments, ByteTokenizer())
    assert list(turns_in(rows)) == server.sampled  # The malformed reply too, which is in no history.
    assert len(rows) < len(server.sampled)
    pairs = (pair for row in rows for pair in zip(row.labels, row.logprobs, strict=True))
    assert [logprob for label, logprob in pairs if label != IGNORED] == server.logprobs
    with pytest.raises(SwememError, match="not this tokenizer's"):
        token_rows(failed.segments, ByteTokenizer("cp037"))


@both_harnesses
def test_the_file_grows_linearly(harness, tmp_path):
    def size(steps):
        return roll_out(harness, tmp_path / str(steps), [emit(200, n) for n in range(steps)])[0].stat().st_size

    short, medium, long = size(4), size(12), size(20)
    assert long - medium < 1.1 * (medium - short)
