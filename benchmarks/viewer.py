"""What `swemem show` and `swemem report` cost, and how well the report's intervals and test keep their word.

python -m benchmarks.viewer [CORPUS]. The runs are scripted; CORPUS adds a report on recorded ones.
Needs playwright, and chromium on PATH.
"""

import json
import random
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median

from playwright.sync_api import sync_playwright

from benchmarks.timing import cost_of
from swemem_plugin.memory.settings import Settings
from swemem_plugin.runs.comparison.statistics import LEVEL, mean_difference, resolve_rate, sign_flip_test
from swemem_plugin.runs.replay.playback import replayed
from swemem_plugin.runs.run import Run

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
MOVE_SLIDER = f"""async () => {{
    const [slider, began] = [document.getElementById("slider"), performance.now()];
    slider.value = slider.max - 1;
    slider.oninput();
    return await {PAINTED} - began;
}}"""
SEARCH = f"""async () => {{
    const [query, began] = [document.getElementById("query"), performance.now()];
    query.value = "value_42 = load";
    query.oninput();
    return await {PAINTED} - began;
}}"""


def scripted_run(steps):
    """Each output has about 1,500 tokens, and no two are alike."""
    rng, history = random.Random(0), [{"role": "user", "content": "Make the parser accept empty input."}]
    for step in range(steps):
        output = "".join(f"{n}: value_{rng.randrange(999)} = load({rng.randrange(999)})\n" for n in range(136))
        history += [
            {"role": "assistant", "content": f"Next.\n```bash\ncat module_{step}.py\n```"},
            {"role": "user", "content": output},
        ]
    return Run(Path(), "mini", "scripted", history, head=1, as_text=True)


def save(run, path):
    info = {"exit_status": "Submitted", "swemem": run.journal and run.journal.dump()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"messages": run.history, "info": info}))
    return path


def cpu_seconds(*arguments):
    """The least of three runs of the command, start-up included."""
    return min(cost_of(*arguments).seconds for _ in range(3))


def browser_milliseconds(browser, path):
    """Medians of five fresh tabs: to the painted page, the tab's CPU until then, another prompt, and a search."""
    times = []
    for _ in range(5):
        page = browser.new_page()
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable")
        page.goto(path.as_uri())
        painted = page.evaluate(PAINTED)
        metrics = {metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]}
        times.append((painted, metrics["ProcessTime"] * 1000, page.evaluate(MOVE_SLIDER), page.evaluate(SEARCH)))
        page.close()
    return map(median, zip(*times, strict=True))


def pages(folder):
    print("| Steps | Memory | Trajectory | Page | `--step` | `--html` | Opens in | Tab's CPU | Next prompt | Search |")
    print("|---|---|---|---|---|---|---|---|---|---|")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for steps in (50, 500, 2500):
            stock = scripted_run(steps)
            for name, run in {"none": stock, "digest": replayed(stock, Settings(mode="digest", budget=32_768))}.items():
                file, page = save(run, folder / "run.traj.json"), folder / "run.html"
                seconds = [cpu_seconds("show", file, *how) for how in (["--step", steps], ["--html", page, "--force"])]
                cells = [f"{steps:,}", name, *(f"{path.stat().st_size / 1e6:.2f} MB" for path in (file, page))]
                cells += [f"{time:.2f} s" for time in seconds]
                cells += [f"{time:.0f} ms" for time in browser_milliseconds(browser, page)]
                print(f"| {' | '.join(cells)} |")


def report(folder, count):
    stock = scripted_run(40)
    for arm, run in {"stock": stock, "digest": replayed(stock, Settings(mode="digest", budget=32_768))}.items():
        instances = [f"task-{n}" for n in range(count)]
        for instance in instances:
            save(run, folder / arm / instance / f"{instance}.traj.json")
        results = {"resolved_ids": instances[::2], "unresolved_ids": instances[1::2]}
        (folder / arm / "evaluation.json").write_text(json.dumps(results))
    print(f"report on 2 arms of {count} scripted 40-step runs: {cost_of('report', folder).seconds:.1f} s")


def calibration(experiments=2000):
    """Two arms with the same true rate of 40%. Most instances are nearly always or nearly never resolved.

    The naive interval takes every run as an independent trial.
    """
    print("\n| Instances | Rollouts | Rate covered | Difference covered | False alarms | Naive rate covered |")
    print("|---|---|---|---|---|---|")
    rng = random.Random(0)
    for instances, rollouts in [(10, 1), (10, 4), (50, 1), (50, 4), (500, 1), (500, 4)]:
        outcomes = []
        for _ in range(experiments):
            chances = [rng.betavariate(0.4, 0.6) for _ in range(instances)]
            one, other = ([[rng.random() < p for _ in range(rollouts)] for p in chances] for _ in range(2))
            differences = [fmean(a) - fmean(b) for a, b in zip(one, other, strict=True)]
            naive = resolve_rate([[result] for results in one for result in results])
            truths = [(resolve_rate(one), 0.4), (mean_difference(differences), 0), (naive, 0.4)]
            rate, difference, pooled = (estimate.low <= truth <= estimate.high for estimate, truth in truths)
            outcomes.append((rate, difference, sign_flip_test(differences) < LEVEL, pooled))
        shares = " | ".join(f"{fmean(column):.1%}" for column in zip(*outcomes, strict=True))
        print(f"| {instances} | {rollouts} | {shares} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        pages(Path(scratch))
        for count in (50, 500):
            report(Path(scratch) / str(count), count)
    for corpus in sys.argv[1:]:
        print(f"report on {corpus}: {cpu_seconds('report', corpus):.1f} s")
    calibration()
