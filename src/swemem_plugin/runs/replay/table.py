"""A replay's results, for a terminal of 80 columns."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from swemem_plugin.runs.replay.baselines import COMPACT
from swemem_plugin.terminal import printable

_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "steps": ("Steps", "{:,}".format),
    "token_share": ("Tokens", "{:.2f}".format),
    "total_cost_share": ("Cost", "{:.2f}".format),
    "median_cost_share": ("Median", "{:.2f}".format),
    "worst_cost_share": ("Worst", "{:.2f}".format),
    "dollars": ("Dollars", lambda dollars: f"{dollars:,.{2 if dollars >= 0.1 else 4}f}"),
    "runs_over": ("Over", "{:,}".format),
    "blind_share": ("Blind", "{:.1%}".format),
}
_USES = {
    "mini": "Add it after your own config: mini -c mini.yaml -c {}",
    "sweagent": "Add it after your own config: sweagent run ... --config {}",
}
_USE_IN_PYTHON = "For a loop of your own, load {} with yaml.safe_load and pass it to Memory."


def print_results(results: dict[str, Any]) -> None:
    """The totals come after the runs, and the advice last, so that they stay on the screen."""
    console = Console(highlight=False, markup=False, emoji=False)
    if "advice" not in results and results["runs"] > 1:
        console.print(_run_table(results), "")
    console.print(_heading(results), "", _policy_table(results), "", sep="\n")
    console.print(printable("\n".join(_notes(results))))
    if advice := results.get("advice"):
        use = _USES.get(advice["harness"], _USE_IN_PYTHON)
        console.print("", advice["reason"], sep="\n")
        console.print(printable(use.format(shlex.quote(advice["file"]))), soft_wrap=True)


def _heading(results: dict[str, Any]) -> str:
    counts = f"Runs: {results['runs']:,}. Steps: {results['steps']:,}."
    if "advice" in results:
        return f"{counts} Each row is a mode and a budget. More patience folds later."
    others = ", ".join(f"{other['budget']:,} for {other['runs']:,}" for other in results["budgets"][1:])
    return f"{counts} Budget: {results['budget']:,} tokens{others and f' ({others} of the runs)'}."


def _run_table(results: dict[str, Any]) -> Table:
    """Each run under the last policy, the one that gains least at the end."""
    rows = [(run["instance_id"], run["policies"][-1] | {"steps": run["steps"]}) for run in results["per_run"]]
    return _table(f"Run, under {results['mode']}", sorted(rows, key=lambda row: row[1]["total_cost_share"]))


def _policy_table(results: dict[str, Any]) -> Table:
    rows = [(row["policy"].replace("last_n_observations", "masking"), row) for row in results["policies"]]
    return _table("Policy", rows, results["advice"]["policy"] if "advice" in results else results["mode"])


def _table(title: str, rows: Iterable[tuple[str, dict[str, Any]]], bold: str | None = None) -> Table:
    rows = list(rows)
    columns = {key: column for key, column in _COLUMNS.items() if any(row.get(key) is not None for _, row in rows)}
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    shown.add_column(Text(title), overflow="fold")
    for name, _ in columns.values():
        shown.add_column(name, justify="right", no_wrap=True)
    for name, row in rows:
        cells = ["-" if row[key] is None else formatted(row[key]) for key, (_, formatted) in columns.items()]
        shown.add_row(Text(printable(name)), *cells, style="bold" if name == bold else None)
    return shown


def _notes(results: dict[str, Any]) -> Iterator[str]:
    yield (
        "Tokens and cost are shares of the full history's. Cost includes output tokens, with the median and the worst "
        "run beside it. Over: runs with a prompt above the budget. Blind: steps whose command uses text no longer in "
        "the prompt."
    )
    yield _prices(results)
    if "advice" not in results:
        yield from _last_policy(results)
    if any(row["policy"] == COMPACT for row in results["policies"]):
        yield (
            "Masking is SWE-agent's last_n_observations. mini's rows take the budget as their window, and assume "
            f"summaries of {results['assumed_summary_tokens']:,} tokens."
        )
    if any(row["policy"].partition(" ")[0] == "tool" for row in results["policies"]):
        yield "A recorded agent never calls compress, so tool mode shows the safety net alone."
    if results["skipped"]:
        yield f"Skipped: {len(results['skipped']):,}, named above."
    yield "A replay cannot show a resolve rate: a live model would act differently."


def _prices(results: dict[str, Any]) -> str:
    usual, priced = "the usual ratios: cached 0.1, fresh 1.25, output 5", results["priced_runs"]
    if not priced:
        return f"Prices are {usual}. For dollars, name a model with --model."
    rest = f" Dollars cover {priced:,} of {results['runs']:,} runs; the rest are at {usual}."
    return f"Prices are those of {results['priced_as']}, with prompt caching.{rest * (priced < results['runs'])}"


def _last_policy(results: dict[str, Any]) -> Iterator[str]:
    mode, compressions = results["mode"], results["compressions"]
    yield f"Without output tokens, {mode} costs {results['policies'][-1]['cost_share']:.2f} (cost_share in the JSON)."
    if results["policies"][-1]["blind_share"] is None:
        yield (
            "No model was called: the agent's own is assumed to write each summary at full length, so blind steps are "
            "not scored. For real summaries, name a --summarizer."
        )
    if compressions:
        yield f"Compressions: {', '.join(f'{count:,} {trigger}' for trigger, count in compressions.items())}."
    if rewrites := results["rewrites"]:
        yield f"Messages clipped or rewritten: {rewrites:,}."
    if raised := results["raised_budgets"]:
        yield f"Runs whose task alone filled the budget, which was then raised: {raised:,}."
    may_have_rewritten = rewrites and mode not in ("digest", "background", "monitor")
    if mode != "tool" and compressions.keys() == {"forced"} and not may_have_rewritten:
        yield f"Only the safety net compressed, so this row says nothing of {mode} mode."
    if results["incidents"]:
        yield f"Incidents: {results['incidents']:,}. The first: {results['first_incident']}"
    if (second := results["second_model"])["calls"]:
        yield (
            f"Second model: {second['calls']:,} calls, {second['prompt_tokens']:,} tokens in, "
            f"{second['completion_tokens']:,} out, ${second['dollars']:,.2f}, counted for runs that have dollars."
        )
