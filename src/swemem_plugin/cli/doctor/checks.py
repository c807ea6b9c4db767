"""The checks. What is missing is a failure where the config needs it, and otherwise a note."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.cli.doctor.configs import as_bench, is_bench, laid_over
from swemem_plugin.runs.bench import needs
from swemem_plugin.runs.bench.config import BenchConfig, parse_config, read_config
from swemem_plugin.runs.bench.instances import maker_named
from swemem_plugin.runs.bench.launch.job import Finding
from swemem_plugin.runs.bench.launching import check_arms

_NO_HOOK = (
    "It did not run, so SWE-agent refuses the swemem key. Reinstall the plugin into SWE-agent's environment with pip "
    "(not --target), or call swemem_plugin.harness.sweagent.install() in your script."
)


@dataclass(frozen=True)
class _Case:
    """A config under examination."""

    config: BenchConfig
    needs: dict[str, Callable[[], str]]
    """What it cannot be graded without."""
    summary: str
    is_bench: bool


def examine(names: list[str], flags: list[tuple[str, Any]], python: str) -> Iterator[Finding]:
    """`names` are configs, each laid over the one before. `flags` are a bench's dotted keys."""
    case = None
    try:
        case = _read(names, flags) if names else None
    except SwememError as error:
        yield Finding("config", "fail", str(error))
    required = {needs.HARNESS_NAMES[case.config.harness]} if case else set()
    for_grading = case.needs if case else {}
    installed = list(_installed(case.config.python if case else python, required))
    yield from installed
    for subject, need in (needs.MACHINE | for_grading).items():
        yield _finding(subject, need, subject in for_grading)
    if case and any(finding.subject in required and finding.level == "ok" for finding in installed):
        yield from _tried(case)


def _read(names: list[str], flags: list[tuple[str, Any]]) -> _Case:
    data = laid_over([read_config(_located(name)) for name in names])
    config = (parse_config if is_bench(data) else as_bench)(data, flags)
    harness = needs.HARNESS_NAMES[config.harness]
    if is_bench(data):
        summary = f"a bench in {harness}, with the arms {', '.join(config.arms)}"
        return _Case(config, needs.grading_needs(config, maker_named(config.dataset)), summary, is_bench=True)
    modes = {arm.swemem.get("mode", "tool") for arm in config.arms.values() if arm.swemem is not None}
    plugin = f"in {' and '.join(sorted(map(str, modes)))} mode" if modes else "off (there is no swemem key)"
    return _Case(config, {}, f"for {harness}, with the plugin {plugin}", is_bench=False)


def _located(name: str) -> str:
    """mini-swe-agent's commands take its own configs by file name."""
    mini = find_spec("minisweagent")
    if not (mini and mini.origin) or Path(name).exists():
        return name
    own = Path(mini.origin).with_name("config").rglob("*.yaml")
    return next((str(path) for path in own if name in (path.name, path.stem)), name)


def _tried(case: _Case) -> Iterator[Finding]:
    """What the harness makes of the config, and what its models answer."""
    findings = check_arms(case.config, ask_models=True, as_written=not case.is_bench)
    if not any(finding.subject.startswith(("config", "harness")) for finding in findings):
        yield Finding("config", "ok", case.summary)
    yield from findings
    if not case.config.model.model:
        yield Finding("agent's model", "note", "None is named, so none was asked. Pass --model.")


def _installed(python: str, required: set[str]) -> Iterator[Finding]:
    try:
        found = needs.probe(python, "--hook")
    except SwememError as error:
        yield Finding("plugin", "fail", str(error))
        return
    yield Finding("plugin", "ok", f"{found['plugin']}, with litellm {found['litellm']}, in Python {found['python']}")
    has_none = not found.keys() & needs.HARNESS_NAMES.keys()
    for harness, name in needs.HARNESS_NAMES.items():
        is_required = name in required or harness in found or (has_none and not required)
        yield _finding(name, partial(needs.harness_version, harness, found), is_required)
    if "sweagent" not in found:
        yield Finding(
            "start-up hook",
            "ok" if "hook" in found else "note",
            f"{found.get('hook', 'not loaded')}; only SWE-agent uses it",
        )
    elif found.get("hook") == "attached":
        yield Finding("start-up hook", "ok", "SWE-agent takes the swemem key")
    elif "sweagent_error" not in found:
        cannot_attach = "It runs, but cannot attach to this SWE-agent. Upgrade swemem-plugin, or use SWE-agent 1.1.0."
        yield Finding("start-up hook", "fail", cannot_attach if "hook" in found else _NO_HOOK)


def _finding(subject: str, need: Callable[[], str], is_required: bool) -> Finding:
    try:
        return Finding(subject, "ok", need())
    except SwememError as error:
        return Finding(subject, "fail" if is_required else "note", str(error))
