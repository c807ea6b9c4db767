import json
import runpy
from pathlib import Path

import pytest

from swemem_plugin import SwememError
from tests.support.datasets import GRANITE, read_rows, record, swemem
from tests.support.models import bash, emit
from tests.support.saved_formats import messages_row, write_rows


def save(path, instance, reward, said="```bash\nls\n```"):
    path.mkdir(parents=True, exist_ok=True)
    messages = [{"role": "user", "content": f"Fix {instance}."}, {"role": "assistant", "content": said}]
    (path / f"{instance}.traj.json").write_text(json.dumps({"messages": messages}))
    (path / f"{instance}.reward.json").write_text(json.dumps({instance: reward}))


@pytest.fixture
def runs(tmp_path):
    for name, reward in {"a": 1, "b": 0}.items():
        record(tmp_path / "runs" / name, [emit(40), bash("ls"), bash("ls")], {}, reward=reward)
    return tmp_path / "runs"


def test_it_says_what_was_kept_and_what_was_masked(runs, tmp_path):
    save(runs, "unjudged", None)
    (runs / "cut.traj").write_text('{"history": [')
    (tmp_path / "ids.txt").write_text("other\ntask\n")
    printed = swemem("export", runs, "--out", tmp_path / "o.jsonl", "--benchmark", tmp_path / "ids.txt")
    for line in (
        "1 kept of 3",
        "1 that failed",
        "1 with no evaluation result",
        "3 trained of 4",
        "1 masked: repetitive",
    ):
        assert line in printed
    assert "cut.traj: the file is cut off" in printed
    assert "holds 1 of the instances of" in printed
    [row] = read_rows(tmp_path / "o.jsonl")
    assert [message["weight"] for message in row["messages"] if message["role"] == "assistant"] == [1, 1, 0, 1]
    assert row.keys() == {"messages", "tools"}


def test_a_benchmark_can_be_a_data_set(tmp_path, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("datasets").config, "HF_DATASETS_CACHE", tmp_path / "cache")
    save(tmp_path / "runs", "x-1", 1)
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub" / "test.jsonl").write_text('{"instance_id": "x-1"}\n{"instance_id": "x-2"}\n')
    printed = swemem("export", tmp_path / "runs", "--out", tmp_path / "o.jsonl", "--benchmark", tmp_path / "hub")
    assert "holds 1 of the instances" in printed


def test_validation_goes_by_instance(tmp_path):
    for rollout in ("a", "b"):
        for number in range(20):
            save(tmp_path / "runs" / rollout, f"x-{number}", 1)
    swemem("export", tmp_path / "runs", "--out", tmp_path / "o.jsonl", "--validation=0.3", "--provenance")
    train, held_out = (
        [row["instance_id"] for row in read_rows(tmp_path / name)] for name in ("o.jsonl", "o.validation.jsonl")
    )
    assert len(train) + len(held_out) == 40
    assert held_out and train and set(train).isdisjoint(held_out)
    assert "from an earlier export" in swemem("export", tmp_path / "runs", "--out", tmp_path / "o.jsonl", "--force")


def test_a_run_that_does_not_fit_the_format_is_not_counted_as_trained(tmp_path):
    pytest.importorskip("pyarrow")
    save(tmp_path, "plain", 1)
    save(tmp_path, "picture", 1, said=[{"type": "image_url"}, {"type": "text", "text": "```bash\nls\n```"}])
    printed = swemem("export", tmp_path, "--out", tmp_path / "o.parquet")
    assert "1 because it holds an image" in printed and "Replies: 1 trained of 2" in printed


def test_no_file_is_overwritten_or_left_half_written(tmp_path):
    save(tmp_path / "runs", "x", 0)
    out = tmp_path / "out" / "o.jsonl"
    with pytest.raises(SwememError, match=r"(?s)nothing to export.*1 that failed"):
        swemem("export", tmp_path / "runs", "--out", out)
    assert not list(out.parent.iterdir())
    save(tmp_path / "runs", "y", 1)
    out.write_text("mine")
    with pytest.raises(SwememError, match="exists"):
        swemem("export", tmp_path / "runs", "--out", out)
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--format=trl"], "--model"),
        (["--format=verl", "--model=m"], "verl reads Parquet"),
        (["--data=grpo"], "token rows"),
        (["--data=stage2"], "--judge"),
        (["--set=rules.max_reducton=1"], "rules.max_reducton: unknown key"),
        (["--out=o.csv"], "must end in"),
        (["--benchmark=missing.txt"], "missing.txt cannot be read"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, flags, cause):
    save(tmp_path, "x", 1)
    with pytest.raises(SwememError, match=cause):
        swemem("export", tmp_path, "--out", tmp_path / "o.jsonl", *flags)


def test_parquet_holds_the_same_messages(runs, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    save(runs, "odd", 1, said="\ud800 \x00 \u2028\n```bash\nls\n```")
    for name in ("o.jsonl", "o.parquet"):
        swemem("export", runs, "--out", tmp_path / name)
    for row, stored in zip(
        read_rows(tmp_path / "o.jsonl"), parquet.read_table(tmp_path / "o.parquet").to_pylist(), strict=True
    ):
        assert json.loads(stored["tools"]) == row.get("tools", [])
        assert [{k: v for k, v in message.items() if v is not None} for message in stored["messages"]] == row[
            "messages"
        ]


@pytest.mark.parametrize("name", ["o.jsonl", "o.parquet"])
def test_trl_trains_on_the_rows_as_they_are(tmp_path, name):
    trl = pytest.importorskip("trl")
    from datasets import Dataset
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    save(runs := tmp_path / "runs", "x", 1)
    swemem("export", runs, "--out", tmp_path / name, "--format=trl", "--model", GRANITE, "--provenance")
    load = Dataset.from_json if name.endswith("jsonl") else Dataset.from_parquet
    rows, tokenizer = load(str(tmp_path / name), cache_dir=tmp_path / "cache"), AutoTokenizer.from_pretrained(GRANITE)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    trainer = trl.SFTTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)),
        trl.SFTConfig(tmp_path / "trained", max_length=None, max_steps=1, use_cpu=True, bf16=False, save_strategy="no"),
        train_dataset=rows,
        processing_class=tokenizer,
    )
    [batch] = trainer.get_train_dataloader()
    assert (batch["input_ids"].tolist(), batch["labels"].tolist()) == (rows[:]["input_ids"], rows[:]["labels"])
    assert trainer.train().training_loss > 0


def test_loss_masks_mark_the_tokens_that_labels_do(runs, tmp_path):
    pytest.importorskip("torch")
    for kind, name in {"trl": "trl.jsonl", "skyrl": "skyrl.jsonl", "verl": "verl.parquet"}.items():
        swemem("export", runs, "--out", tmp_path / name, "--format", kind, "--model", GRANITE)
    [labelled], [masked] = read_rows(tmp_path / "trl.jsonl"), read_rows(tmp_path / "skyrl.jsonl")
    assert masked == {"input_ids": labelled["input_ids"], "loss_mask": [int(n >= 0) for n in labelled["labels"]]}

    dataset = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "verl_dataset.py"))["TokenRows"]
    common = {"parquet_files": str(tmp_path / "verl.parquet"), "tokenizer": None, "processor": None, "max_samples": -1}
    item = dataset(config={"max_length": 4_096, "pad_mode": "no_padding"}, **common)[0]
    assert {key: item[key].tolist() for key in masked} == masked
    with pytest.raises(ValueError, match="max_length"):
        dataset(config={"max_length": 16, "pad_mode": "no_padding"}, **common)


def test_grpo_rows_carry_their_rollout_and_advantage(runs, tmp_path):
    pytest.importorskip("transformers")
    parquet = pytest.importorskip("pyarrow.parquet")
    printed = swemem("export", runs, "--out", tmp_path / "o.parquet", "--format=trl", "--data=grpo", "--model", GRANITE)
    rows = parquet.read_table(tmp_path / "o.parquet").to_pylist()
    assert all(f"{row['run']}: segments 1, rows 1, tokens {len(row['input_ids']):,}\n" in printed for row in rows)
    assert [(Path(row["run"]).parent.name, round(row["advantage"], 2)) for row in rows] == [("a", 0.71), ("b", -0.71)]


@pytest.mark.parametrize(("tokens_sent", "left_out"), [(1_200, False), (900, True)])
def test_an_old_sweagent_run_with_too_few_tokens_for_its_history_is_left_out(tmp_path, tokens_sent, left_out):
    history = [{"role": "user", "content": "word " * 800}, {"role": "assistant", "content": "```\nls\n```"}]
    saved = {"history": history, "info": {"model_stats": {"tokens_sent": tokens_sent}}}
    (tmp_path / "x.traj").write_text(json.dumps(saved))
    record(tmp_path, [emit(50)])
    printed = swemem("export", tmp_path, "--unlabelled", "--out", tmp_path / "o.jsonl")
    assert ("1 whose prompts cannot be rebuilt" in printed) == left_out
    assert len(read_rows(tmp_path / "o.jsonl")) == 2 - left_out


@pytest.mark.parametrize("format", ["openai", "atif"])
def test_reasoning_is_kept_under_either_name(format, tmp_path):
    row = messages_row(resolved=True)
    replies = [message for message in row["messages"] if message["role"] == "assistant"]
    replies[0]["reasoning"], replies[1]["reasoning_content"] = "First look.", "Then read."
    swemem(
        "export", write_rows(tmp_path / "in.jsonl", [row]), "--format", format, "--out", out := tmp_path / "out.jsonl"
    )
    [written] = read_rows(out)
    thoughts = [one.get("reasoning_content") for one in written.get("messages") or written["steps"]]
    assert list(filter(None, thoughts)) == ["First look.", "Then read."]
