"""`swemem train`, from runs that the real harness saved to a model that loads."""

import json
import shutil

import pytest

pytest.importorskip("torch")

from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

from swemem_plugin import SwememError
from swemem_plugin.cli.demo.provider import Provider, Rejected
from swemem_plugin.runs.train.report import TrainingReport
from tests.runs.train.rollouts import token_logprobs, weights
from tests.support.datasets import LENIENT, record, swemem
from tests.support.harnesses import Shell, run_harness
from tests.support.models import Script, as_reply, bash, compress, emit
from tests.support.second_model import second_model
from tests.support.tiny_models import QWEN3_TEMPLATE

STEPS = [emit(40, seed) for seed in range(5)]
RULES = f"--set=rules={LENIENT.model_dump_json()}"
SMALL_GROUPS = ["--set=grpo={batch_size: 1, group_size: 2}", "--set=examples={every: 2, max_tokens: 32}"]
KEY = "sk-frozen-secret"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two rollouts of one instance: the first compresses and passes, the second fails."""
    folder = tmp_path_factory.mktemp("runs")
    plugin = {"recall": False}
    record(folder / "1", [*STEPS[:3], compress(1, 2), bash("ls")], plugin, reward=1, harness="mini-text")
    record(folder / "2", STEPS, plugin, reward=0, harness="mini-text")
    return folder


@pytest.fixture
def train(runs, tiny_model, tmp_path):
    def run(trainer, *options, path=runs, model=tiny_model, out="out"):
        printed = swemem("train", trainer, path, f"--model={model}", f"--out={tmp_path / out}", *options)
        file = tmp_path / out / "training.json"
        return printed, TrainingReport.model_validate_json(file.read_bytes()) if file.exists() else None

    return run


def differ(one, other):
    return any(not tensor.equal(weights(other)[name]) for name, tensor in weights(one).items())


def test_sft_without_a_judge_says_so_and_stops_after_stage_1(train, tiny_model, tmp_path):
    printed, report = train("sft", RULES, "--set=stage1.learning_rate=1e-2")

    assert "Training stops after stage 1" in printed and "1 that failed" in printed
    assert (report.stages["stage1"].train.records, report.stages["stage2"].steps) == (2, 0)
    assert report.stages["stage1"].train.longest_row > 1_024
    losses = [entry["loss"] for entry in report.stages["stage1"].history if "loss" in entry]
    assert len(losses) == 3 and losses[-1] < losses[0] - 0.1
    assert AutoModelForCausalLM.from_pretrained(tmp_path / "out").config.use_cache
    assert AutoTokenizer.from_pretrained(tmp_path / "out").chat_template == QWEN3_TEMPLATE.read_text()
    assert differ(tiny_model, tmp_path / "out") and not (tmp_path / "out" / "work").exists()


def test_sft_says_when_no_run_can_teach_compress(train, tmp_path):
    assert "No run holds a compress call" not in train("sft", RULES, "--dry-run")[0]
    record(tmp_path / "plain", STEPS, reward=1, harness="mini-text")
    assert "No run holds a compress call" in train("sft", "--dry-run", path=tmp_path / "plain")[0]


def test_sft_runs_both_stages_on_one_adapter(train, tmp_path, monkeypatch):
    monkeypatch.setattr("swemem_plugin.runs.dataset.curriculum.VERDICTS", tmp_path / "verdicts")
    with Provider(lambda request: {"content": "Verdict: pass"}) as judge:
        _, report = train("sft", RULES, "--lora=4", "--max-steps=1", "--judge=openai/judge", f"--api-base={judge.url}")

    assert [stage.history[0]["learning_rate"] for stage in report.stages.values()] == [2e-5, 2e-6]
    first, second = weights(tmp_path / "out" / "stage1"), weights(tmp_path / "out")
    assert 0 < max((first[name] - second[name]).abs().max() for name in first) < 3e-6
    assert AutoPeftModelForCausalLM.from_pretrained(tmp_path / "out").peft_config["default"].r == 4


def test_plain_sft_has_no_second_stage_and_asks_no_judge(train):
    with Provider(lambda request: {"content": "Verdict: pass"}) as judge:
        plain = f"--config={swemem('config', 'train/sft-plain').strip()}"
        printed, _ = train("sft", RULES, "--dry-run", plain, "--judge=openai/judge", f"--api-base={judge.url}")
    assert "stage1, memory: about" in printed and "stage2" not in printed and not judge.received


def test_each_rollouts_rows_are_printed_and_too_many_are_warned_of(train, tmp_path):
    printed, _ = train("grpo", RULES, "--dry-run")
    assert "segments 2, rows 2, tokens " in printed and "segments 1, rows 1, " in printed and "two rows" not in printed

    # The count of messages comes first, so that no prompt extends the last.
    count = "{{ (messages | length) // 2 }}"
    (tmp_path / "counting.jinja").write_text(count + QWEN3_TEMPLATE.read_text())
    printed, _ = train("grpo", RULES, "--dry-run", f"--chat-template={tmp_path / 'counting.jinja'}")
    assert "segments 1, rows 6, " in printed and "more than two rows for each segment" in printed


def test_grpo_goes_on_from_an_earlier_rounds_adapter(train, tmp_path):
    printed, report = train("grpo", RULES, "--lora=4", out="round-1")
    assert "hold no log-probs" in printed and report.stages["grpo"].train.records == 2

    _, report = train("grpo", RULES, model=tmp_path / "round-1", out="round-2")
    assert report.stages["grpo"].history[0]["ratio/mean"] == pytest.approx(1)
    assert differ(tmp_path / "round-1", tmp_path / "round-2")
    with pytest.raises(SwememError, match="adapter of rank 4, not 8"):
        train("grpo", RULES, "--lora=8", model=tmp_path / "round-1", out="round-3")


class Sampler(Provider):
    """Answers as vLLM does, with the tiny model's own ids and log-probs for a scripted reply."""

    def __init__(self, folder, turns):
        super().__init__(Script(turns, "text"))
        self.tokenizer, self.policy = (
            AutoTokenizer.from_pretrained(folder),
            AutoModelForCausalLM.from_pretrained(folder),
        )

    def respond(self, path, body, headers):
        response = super().respond(path, body, headers)
        for choice in response.get("choices", ()):
            prompt = self.tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True, return_dict=False)
            reply = self.tokenizer.encode(choice["message"]["content"] + self.tokenizer.eos_token)
            scored = token_logprobs(self.policy, {"input_ids": prompt + reply, "labels": [-100] * len(prompt) + reply})
            content = [{"token": "", "logprob": value.item(), "bytes": [], "top_logprobs": []} for value in scored]
            choice |= {"token_ids": reply, "logprobs": {"content": content}}
            response["prompt_token_ids"] = prompt
        return response


def test_grpo_takes_the_samplers_logprobs_as_the_old_policy(train, tiny_model, tmp_path):
    for reward, turns in enumerate([[], [*STEPS[:2], compress(1, 2)]]):
        (folder := tmp_path / "sampled" / str(reward)).mkdir(parents=True)
        (folder / "reward.json").write_text(json.dumps({"task": reward}))
        with Sampler(tiny_model, turns) as server:
            run_harness("mini-text", folder, server.url, {"save_token_ids": True, "recall": False}, Shell())

    printed, report = train("grpo", RULES, "--set=grpo.learning_rate=0.1", path=tmp_path / "sampled", out="fresh")
    assert report.stages["grpo"].history[0]["kl"] < 1e-6 and "stale" not in printed and "no log-probs" not in printed
    printed, _ = train("grpo", RULES, path=tmp_path / "sampled", model=tmp_path / "fresh", out="stale")
    assert "too stale" in printed and "before any update" in printed


def test_plain_grpo_trains_the_steps_that_credit_masks_leave_out(train):
    plain, strict = swemem("config", "train/grpo-plain").strip(), "--set=rules.max_reduction=0.3"
    masked, unmasked = (train("grpo", "--dry-run", strict, *more)[0] for more in ([], [f"--config={plain}"]))
    assert "masked: high_reduction" in masked and "masked" not in unmasked


def test_summarizer_warms_up_and_then_learns_from_the_agent(train, runs, tmp_path):
    with Provider(second_model) as teacher:
        record(tmp_path / "plain", [emit(120, seed) for seed in range(5)], harness="mini-text")
        schedule = ["--mode=background", "--set=background={every: 2, lag: 2}"]
        swemem(
            "synthesize",
            tmp_path / "plain",
            "--out",
            tmp_path / "taught",
            "--model=openai/t",
            *schedule,
            "--api-base",
            teacher.url,
        )

    def agent(request):
        return as_reply(emit(120, 4) if len(server.received) % 2 else bash("ls"), "text")

    with Provider(agent) as server:
        reach = ["--agent=openai/frozen", f"--api-base={server.url}", f"--set=agent.api_key={KEY}"]
        printed, report = train(
            "summarizer", "--unlabelled", "--lora=4", *SMALL_GROUPS, *reach, path=tmp_path / "taught"
        )

    assert (report.stages["warm_start"].steps, report.stages["grpo"].steps) == (1, 1)
    assert report.stages["grpo"].history[0]["reward_std"] > 0.5
    assert differ(tmp_path / "out" / "warm_start", tmp_path / "out")
    assert all(request.body["temperature"] == 0 for request in server.received)
    assert "<memory_summary" in json.dumps(server.received[-1].messages[2:])
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert KEY not in printed and not any(KEY.encode() in file.read_bytes() for file in files)


def test_a_failed_call_neither_lowers_the_reward_nor_moves_the_model(train, runs, tiny_model, tmp_path):
    def agent(request):
        if len(server.received) == 2:
            raise Rejected("no")
        return as_reply(STEPS[4], "text")

    with Provider(agent) as server:
        reach = ["--agent=openai/frozen", f"--api-base={server.url}", "--set=agent.concurrency=1"]
        printed, report = train("summarizer", *SMALL_GROUPS, *reach, "--set=grpo.kl=0", path=runs / "2")

    step = report.stages["grpo"].history[0]
    assert step["agent/failed"] == 0.5 and step["reward"] in (0, 1)
    assert not differ(tiny_model, tmp_path / "out") and "There is no warm start" in printed


def test_an_unreachable_agent_is_refused_before_any_training(train, tmp_path):
    def down(request):
        raise Rejected("no such key", 401)

    with Provider(down) as server, pytest.raises(SwememError, match="agent cannot be reached"):
        train("summarizer", "--agent=openai/frozen", f"--api-base={server.url}")
    assert not (tmp_path / "out").exists()


def test_a_dry_run_counts_tokens_and_names_long_rows(train, tmp_path):
    whole = train("sft", RULES, "--max-steps=1", out="whole")[1].stages["stage1"].train
    printed, _ = train("sft", RULES, "--dry-run")
    assert f"tokens {whole.tokens:,}, trained tokens {whole.trained_tokens:,}" in printed

    printed, _ = train("sft", RULES, "--dry-run", f"--set=max_row_tokens={whole.longest_row - 1}")
    assert f"{whole.longest_row:,} tokens in " in printed and f"tokens {whole.tokens - whole.longest_row:,}," in printed
    assert not (tmp_path / "out").exists()


def test_validation_holds_out_whole_instances(train, runs, tmp_path):
    for number in range(10):
        (tmp_path / "many").mkdir(exist_ok=True)
        shutil.copy(runs / "1" / "task.traj.json", tmp_path / "many" / f"task-{number}.traj.json")
    options = [RULES, "--unlabelled", "--max-steps=1", "--set=stage1={batch_size: 1, learning_rate: 0.01}"]
    printed, report = train("sft", *options, path=tmp_path / "many")

    stage = report.stages["stage1"]
    assert stage.validation.records == 2 * len(report.held_out) == 20 - stage.train.records > 0
    assert stage.curve[-1][1] < stage.curve[0][1] and "stage1: validation loss" in printed


def test_a_batch_rounded_up_to_whole_passes_adds_no_epochs(train):
    printed, _ = train("sft", RULES, "--dry-run", "--set=stage1={epochs: 3, batch_size: 1}", "--set=rows_per_pass=2")
    assert "records 2," in printed and "steps 3\n" in printed


def test_an_adapter_leaves_experts_alone(train, tiny_experts, tmp_path):
    train("sft", RULES, "--lora=4", "--max-steps=1", model=tiny_experts)
    assert {name.split(".")[-4] for name in weights(tmp_path / "out")} == {"self_attn"}


def test_tensorboard_events_outlive_the_checkpoints(train, tmp_path):
    pytest.importorskip("tensorboard")
    train("sft", RULES, "--max-steps=1", "--report-to=tensorboard")
    assert list((tmp_path / "out" / "tensorboard" / "stage1").glob("events.*"))


def test_several_gpus_without_a_launcher_are_refused_before_any_work(train, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 8)
    with pytest.raises(SwememError, match="torchrun --nproc-per-node 8"):
        train("grpo", RULES)
    assert not (tmp_path / "out").exists() and "steps 1" in train("grpo", RULES, "--dry-run")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set=stage1.epoch=2"], "stage1.epoch: unknown key"),
        (["--set=trainer.weight_decy=0.1"], "trainer.weight_decy"),
        (["--set=trainer.max_length=1024"], "use max_row_tokens"),
        (["--set=stage2.trainer.lr_scheduler_type=cosin"], r"\(stage2\) refuses a value: .*cosin"),
        (["--report-to=wanb"], "no logger named wanb"),
        (["--lora=0"], "lora"),
        (["--set=max_row_tokens=10"], "nothing to train on"),
        (["--chat-template=missing.jinja"], "chat_template"),
    ],
)
def test_refusals_name_their_cause(train, options, message):
    with pytest.raises(SwememError, match=message):
        train("sft", *options)
