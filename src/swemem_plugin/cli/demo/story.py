"""The same bug, fixed under mini-swe-agent's own compaction and then with the plugin."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from swemem_plugin.bundled import config_path
from swemem_plugin.cli.demo.example import copy_example, run_example
from swemem_plugin.cli.demo.playback import Playback
from swemem_plugin.cli.demo.provider import Provider, Received
from swemem_plugin.memory.core.events import Compress
from swemem_plugin.memory.core.messages import calls_of
from swemem_plugin.memory.core.narration import describe
from swemem_plugin.runs.readers import read_file
from swemem_plugin.runs.viewer.run_page import write_run_page
from swemem_plugin.terminal import printable

WINDOW = 6_144
LIVE_BUDGET = 4_608
TASK = (
    '`python -m tally trip.csv` ends with "the books are off by -0.01". '
    "Find the cause and fix it. The tests run with `python -m unittest`."
)
_BAR = 24

console = Console(highlight=False, markup=False)


def recorded(out: Path) -> bool:
    """True if both runs fixed the bug."""
    console.print(
        "The real mini-swe-agent fixes a real bug, with a real shell, in a temporary folder. "
        "The model's turns and summaries are recorded (model-written), and a server on this machine plays them back. "
        f"Both runs have a window of {WINDOW:,} tokens, and each bar is one prompt."
    )
    console.print("\nWith mini's default, compact", style="bold")
    stock_passed = _play(out / "stock.traj.json")
    console.print("\nWith the plugin", style="bold")
    passed = _play(out / "swemem.traj.json", config_path("mini/tool"))
    _show_changes(out / "swemem.traj.json")
    console.print(
        "\ncompact waits for a full window and then replaces every step. With the plugin the agent folds what it is "
        "done with, keeps the code that it is about to edit, and can recall the rest. That costs tokens in a short run."
    )
    _point_to_page(out / "swemem.traj.json")
    return passed and stock_passed


def live(out: Path, model: str, *, confirm: bool) -> bool:
    console.print(f"{model} works on a real bug in a temporary folder, within {LIVE_BUDGET:,} tokens.")
    overlay = {"model": {"model_name": model, "swemem": {"budget": LIVE_BUDGET}}}
    passed = _attempt(out / "swemem.traj.json", config_path("mini/tool"), overlay, confirm=confirm)
    _show_changes(out / "swemem.traj.json")
    _point_to_page(out / "swemem.traj.json")
    return passed


def _play(trajectory: Path, *overlays: Any) -> bool:
    with _Narrated(Playback()) as provider:
        model = {"model_name": "openai/scripted", "model_kwargs": {"api_base": provider.url, "api_key": "none"}}
        passed = _attempt(trajectory, *overlays, {"model": model | {"context_window": WINDOW}})
    sizes = [request.tokens for request in provider.received]
    console.print(f"  Largest prompt: {max(sizes):,} tokens. All {len(sizes)} prompts: {sum(sizes):,}.")
    return passed


def _attempt(trajectory: Path, *overlays: Any, confirm: bool = False) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        repository = copy_example(Path(scratch) / "tally")
        status, error = run_example(TASK, repository, trajectory, *overlays, confirm=confirm)
        tests = subprocess.run([sys.executable, "-m", "unittest"], cwd=repository, capture_output=True, text=True)
    verdict = "pass" if tests.returncode == 0 else "fail"
    journal = read_file(trajectory)[0].journal
    for line in filter(None, map(describe, journal.events[1:] if journal else ())):
        console.print(f"  {printable(line)}", style="cyan")
    if error:
        console.print("  " + printable(error.rpartition(" - ")[2]), style="red", soft_wrap=True)
    console.print(f"  Exit: {status}. The example's tests {verdict}.", style="red" if tests.returncode else "green")
    return status == "Submitted" and tests.returncode == 0


class _Narrated(Provider):
    """Draws each request as it arrives."""

    def complete(self, *request: Any) -> tuple[Received, dict[str, Any]]:
        received, reply = super().complete(*request)
        action, style = "summarize every step", "cyan"
        for call in calls_of(reply):
            given = call.arguments or {}
            if call.name == "compress":
                action = f"compress steps {given['start_step_number']}-{given['end_step_number']}"
            else:
                action, style = "$ " + given["command"].partition("\n")[0], ""
        bar = ("█" * round(_BAR * received.tokens / WINDOW)).ljust(_BAR, "·")[:_BAR]
        console.print(Text(f"  {bar} {received.tokens:>5,}  {action}", style), no_wrap=True, overflow="ellipsis")
        return received, reply


def _show_changes(trajectory: Path) -> None:
    journal = read_file(trajectory)[0].journal
    blocks = [event.changes for event in (journal.events if journal else ()) if isinstance(event, Compress)]
    if blocks and blocks[-1]:
        console.print("\nBeside its last summary, the agent was shown its changes, read from the files", style="bold")
        for line in blocks[-1].splitlines():
            style = {"+": "green", "-": "red"}.get(line[:1], "dim")
            console.print(Text(f"  {printable(line)}", style), no_wrap=True, overflow="ellipsis")


def _point_to_page(trajectory: Path) -> None:
    page = trajectory.with_name("run.html")
    write_run_page(read_file(trajectory)[0], page, overwrite=True)
    console.print(f"\nThe exact prompt at a step: swemem show {trajectory} --step 6", soft_wrap=True)
    console.print(f"The whole run, as a page:   {page}", soft_wrap=True)
