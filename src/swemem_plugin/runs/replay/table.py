"""A study's results, for a terminal."""

from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.table import Table

_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "token_share": ("Tokens", "{:.2f}".format),
    "cost_share": ("Cost", "{:.2f}".format),
    "dollars": ("Dollars", "{:,.2f}".format),
    "runs_over": ("Over", "{:,}".format),
    "blind_share": ("Blind steps", "{:.2%}".format),
}


def heading(results: dict[str, Any]) -> str:
    return f"Runs: {results['runs']:,}. Steps: {results['steps']:,}. Budget: {results['budget']:,} tokens."


def table(results: dict[str, Any]) -> Table:
    rows = results["policies"]
    columns = {key: column for key, column in _COLUMNS.items() if rows[0][key] is not None}
    shown = Table("Policy", box=box.SIMPLE_HEAD, pad_edge=False)
    for title, _ in columns.values():
        shown.add_column(title, justify="right")
    for row in rows:
        cells = ["-" if row[key] is None else formatted(row[key]) for key, (_, formatted) in columns.items()]
        shown.add_row(row["policy"], *cells, style="bold" if row is rows[-1] else None)
    return shown


def notes(results: dict[str, Any]) -> Iterator[str]:
    yield f"Tokens and cost are shares of the full history's {results['policies'][0]['tokens']:,} prompt tokens."
    if model := results["priced_as"]:
        yield f"Prices are {model}'s, with prompt caching. Dollars include the replies."
    yield "Over: runs with a prompt above the budget. Blind: steps whose command uses text no longer in the prompt."
    yield f"mini's window is the budget, and its summaries are assumed to take {results['assumed_summary_tokens']:,}."
    if compressions := results["compressions"]:
        yield f"Compressions: {', '.join(f'{count:,} {trigger}' for trigger, count in compressions.items())}."
    if raised := results["raised_budgets"]:
        yield f"Runs whose task alone filled the budget, which was then raised: {raised:,}."
    if results["mode"] == "tool":
        yield "A recorded agent never calls compress, so this row shows the safety net alone."
    elif compressions.keys() == {"forced"}:
        yield f"Only the safety net compressed, so this row says nothing of {results['mode']} mode."
    if (second := results["second_model"])["calls"]:
        yield (
            f"Second model, not in the table: {second['calls']:,} calls, {second['prompt_tokens']:,} tokens in, "
            f"{second['completion_tokens']:,} out, ${second['dollars']:,.2f}."
        )
    if results["incidents"]:
        yield f"Incidents: {results['incidents']:,}. The first: {results['first_incident']}"
    if results["skipped"]:
        yield f"Skipped: {len(results['skipped']):,}, named above."
    yield "A replay cannot show a resolve rate: a live model would act differently."
