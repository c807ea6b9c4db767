"""A comparison as tables of finished text, which the terminal and the page both draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from swemem_plugin.runs.comparison.report import ArmReport, Pairing, Report
from swemem_plugin.runs.comparison.statistics import LEVEL, Estimate
from swemem_plugin.runs.viewer.facts import HARNESS_NAMES, SCRIPTED, dollars, is_scripted
from swemem_plugin.terminal import counted

UNKNOWN = "-"


@dataclass(frozen=True)
class Cell:
    """A table's cell: its text, which may have several lines, and a remark under it."""

    text: str
    remark: str = ""
    tone: str = ""
    """good or bad."""
    share: float | None = None
    """Of the column's largest value. The page draws it as a bar."""
    estimate: Estimate | None = None
    """The page draws it on the table's axis."""


@dataclass(frozen=True)
class Table:
    """A table whose first column names the arm."""

    title: str
    caption: str
    headers: list[str]
    rows: list[list[Cell]]
    axis: tuple[float, float] = (0, 1)


def tables(report: Report) -> Iterator[Table]:
    yield _rates(report.arms)
    if report.pairings:
        yield _pairings(report.pairings)
    yield _per_run(report.arms)
    yield _endings(report.arms)


def notes(report: Report) -> Iterator[str]:
    """What the figures leave out."""
    if scripted := [arm.name for arm in report.arms if is_scripted(arm.model)]:
        yield f"{SCRIPTED} Arms: {', '.join(scripted)}."
    if unevaluated := sum(arm.unevaluated for arm in report.arms):
        yield (
            f"Runs with no verdict: {unevaluated:,}. They are in no rate, and in every other figure. "
            "Results kept elsewhere can be named with --labels."
        )
    for arm in report.arms:
        if arm.planned and arm.planned > arm.runs:
            yield f"{arm.name}: only {arm.runs} of the {arm.planned} planned runs are here."
    if joined := [arm.name for arm in report.arms if len(arm.folders) > 1]:
        yield f"Folders with one name and set-up, and no instance in common, were joined: {', '.join(joined)}."
    yield from report.warnings
    if report.unreadable:
        yield f"Files that could not be read, and are in no figure: {len(report.unreadable)}."
        yield from report.unreadable


def title(report: Report) -> tuple[str, str]:
    """What is compared, and the agent if all arms have the same."""
    agents = set(map(_agent, report.arms))
    heading = f"{counted(len(report.arms), 'arm')}, {counted(sum(arm.runs for arm in report.arms), 'run')}"
    return heading, agents.pop() if len(agents) == 1 else ""


def _agent(arm: ArmReport) -> str:
    return ", ".join(filter(None, [HARNESS_NAMES.get(arm.harness, arm.harness), arm.model]))


def _rates(arms: list[ArmReport]) -> Table:
    mixed = len(set(map(_agent, arms))) > 1
    rows = [
        [
            Cell(arm.name, _agent(arm) if mixed and _agent(arm) not in arm.name else ""),
            Cell(f"{arm.runs:,}", counted(arm.instances, "instance") if arm.instances < arm.runs else ""),
            Cell(f"{arm.unevaluated:,}"),
            Cell(f"{arm.resolved:,} of {arm.resolved + arm.unresolved:,}" if arm.rate else UNKNOWN),
            _estimate(arm.rate, "{:.1%}".format),
        ]
        for arm in arms
    ]
    caption = "Each instance counts once, by the share of its judged rollouts that resolved it."
    return Table("Resolve rate", caption, ["Arm", "Runs", "No verdict", "Resolved", "Rate, 95% interval"], rows)


def _pairings(pairings: list[Pairing]) -> Table:
    rows = [
        [
            Cell(pairing.arm, f"against {pairing.baseline}"),
            Cell(f"{pairing.shared:,}", f"{pairing.evaluated:,} judged" * (pairing.evaluated < pairing.shared)),
            _estimate(pairing.difference, lambda share: f"{share * 100:+.1f}"),
            _verdict(pairing),
            *(Cell(UNKNOWN if r is None else f"{r:.2f}x") for r in (pairing.cost_ratio, pairing.prompt_token_ratio)),
        ]
        for pairing in pairings
    ]
    estimates = [pairing.difference for pairing in pairings if pairing.difference]
    reach = max((max(-estimate.low, estimate.high) for estimate in estimates), default=1)
    caption = "On the instances that both arms ran. The test is exact and two-sided"
    caption += f", and p is corrected for {len(estimates)} comparisons." if len(estimates) > 1 else "."
    headers = ["Arm", "Shared", "Points gained, 95% interval", "Paired test", "Cost", "Prompt tokens"]
    return Table("Head to head", caption, headers, rows, (-reach, reach))


def _estimate(estimate: Estimate | None, spell: Callable[[float], str]) -> Cell:
    if estimate is None:
        return Cell("no verdict")
    return Cell(spell(estimate.value), f"{spell(estimate.low)} to {spell(estimate.high)}", estimate=estimate)


def _verdict(pairing: Pairing) -> Cell:
    p = pairing.corrected_p_value
    if p is None or pairing.p_value is None or pairing.difference is None:
        return Cell(UNKNOWN)
    remark = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    if p >= LEVEL > pairing.p_value:
        remark += f" ({pairing.p_value:.2g} alone)"
    if p >= LEVEL:
        return Cell("no clear difference", remark)
    better = pairing.difference.value > 0
    return Cell("resolves more", remark, "good") if better else Cell("resolves less", remark, "bad")


def _tokens(count: float) -> str:
    return f"{count / 1e6:.2f}M" if count >= 999_500 else f"{count / 1e3:.3g}K" if count >= 1e3 else f"{count:.0f}"


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.1f} s"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "steps": ("Steps", "{:.1f}".format),
    "prompt_tokens": ("Prompt tokens", _tokens),
    "completion_tokens": ("Reply tokens", _tokens),
    "memory_tokens": ("Memory's tokens", _tokens),
    "cost": ("Cost", dollars),
    "memory_cost": ("Memory's cost", dollars),
    "seconds": ("Time", _duration),
}


def _per_run(arms: list[ArmReport]) -> Table:
    headers, rows = ["Arm"], [[Cell(arm.name)] for arm in arms]
    for measure, (header, spell) in _COLUMNS.items():
        means = [arm.per_run[measure] for arm in arms]
        largest = max((mean.value for mean in means if mean), default=0)
        if not largest and measure.startswith("memory"):
            continue
        headers.append(header)
        for row, arm, mean in zip(rows, arms, means, strict=True):
            remark = f"{mean.runs:,} of {arm.runs:,} runs" if mean and mean.runs < arm.runs else ""
            if measure.endswith("cost") and _is_unpriced(arm, measure):
                row.append(Cell("not recorded"))
            else:
                row.append(
                    Cell(spell(mean.value), remark, share=mean.value / (largest or 1)) if mean else Cell(UNKNOWN)
                )
    return Table(
        "Mean for a run", "Over all runs, with a verdict or not. Cost includes memory's own model calls.", headers, rows
    )


def _is_unpriced(arm: ArmReport, measure: str) -> bool:
    """Tokens were spent, and no cost was saved for them."""
    cost, tokens = arm.per_run[measure], arm.per_run["memory_tokens" if measure == "memory_cost" else "steps"]
    return bool(tokens and tokens.value) and not (cost and cost.value)


def _endings(arms: list[ArmReport]) -> Table:
    rows = [[Cell(arm.name), _counts(arm.exit_statuses), _counts(arm.compressions)] for arm in arms]
    headers = ["Arm", "Exit statuses", "Compressions by trigger"]
    return Table("Exits and compressions", "Totals over each arm's runs.", headers, rows)


def _counts(counts: dict[str, int]) -> Cell:
    return Cell("\n".join(f"{count:,} {name}" for name, count in counts.items()) or "none")
