import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from swemem_plugin import SwememError


def replay(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Saved runs, or folders of them.")],
    advise: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Try a range of settings, and write the best config here.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite that file.")] = False,
    budget: Annotated[int | None, typer.Option(metavar="TOKENS", help="By default, a live run's.")] = None,
    mode: Annotated[
        str | None, typer.Option(help="A mode, or a Policy's import path. By default both tool and digest.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take prices and window from this model, not the runs' own.")
    ] = None,
    usual_prices: Annotated[
        bool, typer.Option("--usual-prices", help="Price every run alike: cached 0.1, fresh 1.25, output 5.")
    ] = False,
    summarizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="The second model of background and monitor mode.")
    ] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Its server, if it is your own.")] = None,
    cost_limit: Annotated[float, typer.Option(metavar="DOLLARS", min=0, help="For the second model.")] = 10.0,
    config: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A harness config, whose swemem section is used.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as digest.share=0.2.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Show what a mode would have saved on recorded runs, or advise a config."""
    from rich.console import Console

    from swemem_plugin.files import staged
    from swemem_plugin.memory.settings import Settings, layers
    from swemem_plugin.runs.readers import input_files
    from swemem_plugin.runs.replay import advice, table
    from swemem_plugin.runs.replay.results import results_of
    from swemem_plugin.runs.replay.study import Study
    from swemem_plugin.terminal import printable

    flags = {"mode": mode, "budget": budget, "summarizer.model": summarizer, "summarizer.api_base": api_base}
    if advise and any(flags.values()):
        raise SwememError("--advise chooses the mode and the budget itself, and calls no model. Leave those flags out.")
    if model and usual_prices:
        raise SwememError("Give either --model or --usual-prices.")
    files = [layers.swemem_section(layers.read_yaml(file)) for file in config or ()]
    settings = layers.load(Settings, files, layers.given(flags, assignments))
    if summarizer and settings.mode in ("tool", "digest"):
        raise SwememError("This mode has no second model: pass --mode background or --mode monitor.")
    study = (advice.study_of if advise else Study.of)(settings, model=model, usual_prices=usual_prices)

    errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    skipped: list[str] = []

    def skip(cause: object) -> None:
        skipped.append(str(cause))
        errors.print(f"Skipped {printable(str(cause))}")

    inputs = [*input_files(paths), *(config or ())] if advise else []
    with staged(advise, overwrite=force, inputs=inputs) if advise else nullcontext() as scratch:
        runs = []
        with errors.status("Replaying") as status:
            for run in study.replay_all(paths, skip, cost_limit):
                runs.append(run)
                status.update(f"Replayed {len(runs):,}")
        if not runs:
            cause = (
                f"The last one skipped was {skipped[-1]}"
                if skipped
                else "Trajectories end in .traj, .json, .jsonl or .parquet."
            )
            raise SwememError(f"There is no run with a step to replay. {cause}")
        results: dict[str, Any] = results_of(study, runs) | {"skipped": skipped}
        if study.calls_a_model and results["incidents"] and not results["second_model"]["calls"]:
            raise SwememError(f"The second model never answered. The first failure: {results['first_incident']}")
        if scratch:
            chosen = advice.advise(settings, runs, results["policies"])
            scratch.write_text(chosen.config(), encoding="utf-8")
            results = advice.advised_results(results, chosen, str(advise))

    if as_json:
        print(json.dumps(results, indent=2))
    else:
        table.print_results(results)
