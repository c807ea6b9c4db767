"""A bench's output folder: one bench at a time, and only with the settings that it began with."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.runs.bench.config import BenchConfig
from swemem_plugin.runs.bench.rollout import WORK

MANIFEST = "bench.json"


def manifest_for(out: Path, config: BenchConfig, instance_ids: list[str]) -> dict[str, Any]:
    """The folder's manifest once this config has run in it. Arms, rollouts and instances may be added."""
    saved: dict[str, Any] = {"settings": {}, "instances": [], "rollouts": 1}
    if (out / MANIFEST).exists():
        try:
            saved = {key: json.loads((out / MANIFEST).read_bytes())[key] for key in saved}
        except ValueError, LookupError, TypeError:
            raise SwememError(f"{out / MANIFEST} is not a manifest of swemem bench. Name another --out.") from None
    elif out.exists() and (not out.is_dir() or any(path.name != WORK for path in out.iterdir())):
        raise SwememError(f"{out} holds other files. Name a new or empty folder with --out.")

    settings = {arm: _what_decides_results(config, arm) for arm in config.arms}
    begun = {arm: old for arm, old in saved["settings"].items() if any((out / arm).glob("*/*/*.traj*"))}
    shared = config.model_dump(include={"harness", "dataset"})  # Even with arms that this config leaves out.
    for arm, old in begun.items():
        if changed := [key for key, value in settings.get(arm, shared).items() if old.get(key) != value]:
            raise SwememError(
                f"{out / arm} was run with a different {' and '.join(changed)}. Change it back, or name another --out."
            )
    if not begun:  # An earlier plan that ran nothing binds nothing.
        saved |= {"instances": [], "rollouts": 1}
    settings = {arm: old for arm, old in saved["settings"].items() if arm in begun or arm in settings} | settings
    return {
        "harness": config.harness,
        "model": config.model.model,
        "dataset": config.dataset,
        "arms": list(settings),
        "rollouts": max(config.rollouts, saved["rollouts"]),
        "instances": list(dict.fromkeys(saved["instances"] + instance_ids)),
        "settings": settings,
    }


def _what_decides_results(config: BenchConfig, arm: str) -> dict[str, Any]:
    """Settings that could hold a secret are kept as hashes."""
    plain = config.model_dump(include={"harness", "dataset", "split", "price", "step_limit", "instance_cost_limit"})
    plain |= config.arms[arm].model_dump(include={"last_n_observations", "context", "window"})
    plain |= {"model": config.model.model, "limits": config.limits_of(arm) or None}
    hashed = {
        "kwargs": config.model.kwargs,
        "swemem": config.swemem_of(arm),
        "overrides": config.overrides_of(arm),
        "base_configs": [Path(name).read_bytes() if Path(name).is_file() else name for name in config.base_configs],
    }
    texts = {key: json.dumps(_without_access(value), sort_keys=True, default=str) for key, value in hashed.items()}
    return plain | {key: sha256(text.encode()).hexdigest()[:16] for key, text in texts.items()}


def _without_access(value: Any) -> Any:
    """A server may move, and a key may be replaced, in the middle of a bench."""
    if not isinstance(value, dict):
        return value
    return {key: _without_access(inner) for key, inner in value.items() if key not in ("api_key", "api_base")}


def spent(out: Path) -> float:
    return sum(float(file.read_text()) for file in (out / WORK).glob("*/*/*.cost"))


@contextmanager
def locked(out: Path) -> Iterator[None]:
    (out / WORK).mkdir(parents=True, exist_ok=True)
    with (out / WORK / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SwememError(f"Another swemem bench is running in {out}.") from None
        yield
