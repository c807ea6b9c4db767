"""What the three learning checks share: recording a run, training quietly, and the picture for the docs."""

import gc
import io
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

import tests.conftest  # noqa: F401  (Its variables keep the harness from retrying and from reading the user's config.)
from swemem_plugin.cli.demo.provider import Provider
from swemem_plugin.runs.train.report import TrainingReport
from tests.support.datasets import swemem
from tests.support.harnesses import run_harness

IMAGES = Path(__file__).parents[2] / "docs" / "images"


@contextmanager
def quietly():
    gc.freeze()  # Each trainer collects garbage, and looking through torch's own objects takes longer than a round.
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield


def record_run(folder, number, agent, plugin, shell, task):
    """One run of the real mini-swe-agent, acting in text, with `agent` behind HTTP."""
    folder.mkdir(exist_ok=True)
    with Provider(agent) as provider:
        path = run_harness("mini-text", folder, provider.url, plugin, shell, task=task)
    return path.rename(folder / f"task-{number}.traj.json")


def train(trainer, runs, model, out, options):
    with quietly():
        swemem("train", trainer, runs, f"--model={model}", f"--out={out}", *options)
    return TrainingReport.model_validate_json((out / "training.json").read_bytes())


def draw(name, x_label, y_label, curves):
    """`curves` maps a label to its runs, each a list of (x, y). The first label is the result; others are controls."""
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for (label, runs), colour in zip(curves.items(), ("#1f6fb2", "#8a8a8a"), strict=False):
        for number, points in enumerate(runs):
            axes.plot(*zip(*points, strict=True), color=colour, label=None if number else label)
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    IMAGES.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(IMAGES / f"learning-{name}.svg", metadata={"Date": None, "Creator": None})
    print(f"Drew docs/images/learning-{name}.svg; {time.process_time() / 60:.1f} CPU minutes in all")
