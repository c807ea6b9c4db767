"""The formats in which evaluation results are saved.

A patch that is empty, does not apply or times out is a failure. Only a run that the grader never judged, or whose
grader broke, has no verdict.
"""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swemem_plugin import SwememError
from swemem_plugin.files import json_lines

ANY_INSTANCE = "*"
MAX_BYTES = 64 * 2**20

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")
_TABLE_NAME = re.compile("label|reward|swebench_eval", re.IGNORECASE)
_GRADER_LOG = "run_instance.log"
_FAILURE_IN_LOG = re.compile(rb">>>>> Patch Apply Failed|Test timed out after")
_COLUMNS = {"instance": "instance_id", "resolved": "reward", "passed": "reward"}
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0} | dict.fromkeys(["", "none", "null", "nan", "n/a", "na"])


@dataclass(frozen=True)
class Verdict:
    instance_id: str
    reward: float | None
    trajectory: str = ""
    """The file or folder of the rollout that is meant, where a table says so."""
    grader_broke: bool = False
    if_no_patch: bool = False
    """It holds only for a run that ended with no patch."""


_NO_PATCH_FAILS = Verdict(ANY_INSTANCE, 0.0, if_no_patch=True)
"""People drop empty patches before they grade, and swebench writes no report of its own for one."""


def may_hold_verdicts(path: Path) -> bool:
    """Going by its name alone."""
    if path.name == _GRADER_LOG:
        return not path.with_name("report.json").exists()
    is_other = path.name.lower().endswith(".traj.json") or path.name.startswith(".")
    return path.suffix.lower() in _SUFFIXES and not is_other and path.is_file()


def reward_in(row: dict[str, Any]) -> float | None:
    """The result that a data set's row carries."""
    value = row.get("resolved") if row.get("reward") is None else row["reward"]
    return _reward(value, "the run")


def read_verdicts(path: Path, *, named: bool) -> list[Verdict]:
    """A file that the user did not name is passed over if it is no report, and no table called labels or rewards."""
    expected, suffix = named or bool(_TABLE_NAME.search(path.name)), path.suffix.lower()
    try:
        if path.name == _GRADER_LOG:
            return [Verdict(path.parent.name, 0.0)] if _FAILURE_IN_LOG.search(path.read_bytes()) else []
        if not expected and (suffix != ".json" or not _mentions_results(path)):
            return []
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
        if suffix == ".jsonl":
            return list(_rows(json_lines(text)))
        if suffix != ".json":
            return list(_rows(_table(text)))
        data = json.loads(text)
        return _report(data, path) or (list(_plain(data)) if expected else [])
    except UnicodeDecodeError:
        raise SwememError(f"{path} cannot be read as labels: save it as UTF-8, or as CSV UTF-8.") from None
    except (OSError, ValueError, TypeError, RecursionError, csv.Error) as error:
        raise SwememError(f"{path} cannot be read as labels: {error}") from None


def _mentions_results(path: Path) -> bool:
    return path.stat().st_size <= MAX_BYTES and b'"resolved' in path.read_bytes()


def _report(data: Any, path: Path) -> list[Verdict]:
    broken: Iterable[str] = ()
    defaults = [_NO_PATCH_FAILS]
    match data:
        case {"resolved_ids": list()}:  # SWE-bench's run report, and sb-cli's.
            rewards = _listed(data, ("unresolved_ids", "empty_patch_ids", "error_ids"), 0.0)
            rewards |= _listed(data, ("failed_ids", "pending_ids"), None) | _listed(data, ("resolved_ids",), 1.0)
            # A bench of release 0.1 kept error_ids for the grader's own failures.
            is_early_bench = "infra_failure_ids" not in data and (path.parent / ".." / ".." / "bench.json").exists()
            broken = data.get("error_ids" if is_early_bench else "infra_failure_ids") or ()
        case {"resolved": list()}:  # The leaderboard's, which names no instance that simply failed.
            rewards = _listed(data, ("generated", "no_generation"), 0.0)
            rewards |= _listed(data, ("no_logs",), None) | _listed(data, ("resolved",), 1.0)
            defaults = defaults if "generated" in data else [Verdict(ANY_INSTANCE, 0.0)]
        case {"instances": [{"instance_id": _, "resolved": _}, *_] as rows}:
            return list(_rows(rows))
        case dict():  # SWE-bench's report on one instance, or several of them merged.
            results = {name: one for name, one in data.items() if isinstance(one, dict) and _is_judged(one)}
            rewards = {name: float(one["resolved"]) for name, one in results.items()}
            broken = [name for name, one in results.items() if one.get("infra_failure")]
            defaults = defaults if results else []
        case _:
            return []
    judged = [Verdict(name, reward) for name, reward in rewards.items()]
    return [*judged, *(Verdict(name, None, grader_broke=True) for name in broken), *defaults]


def _is_judged(result: dict[str, Any]) -> bool:
    return isinstance(result.get("resolved"), bool)


def _listed(data: dict[str, Any], keys: Iterable[str], reward: float | None) -> dict[str, float | None]:
    return {name: reward for key in keys for name in data.get(key) or ()}


def _plain(data: Any) -> Iterator[Verdict]:
    return _rows([{"instance_id": k, "reward": v} for k, v in data.items()] if isinstance(data, dict) else data)


def _table(text: str) -> Iterator[dict[str, str]]:
    """Spreadsheets put titles above the header, and choose their own delimiter."""
    lines = text.split("\n")
    for place, line in enumerate(lines[:20]):
        delimiter = max(",\t;|", key=line.count)
        if "instance_id" in map(_column, next(csv.reader([line], delimiter=delimiter), [])):
            header, *rows = csv.reader(lines[place:], delimiter=delimiter, skipinitialspace=True, strict=True)
            for row in (row for row in rows if any(map(str.strip, row)) and row != header):
                if any(row[len(header) :]):
                    raise ValueError(f"the row of {row[0]} has more cells than the header")
                yield dict(zip(header, row + [""] * len(header), strict=False))
            return
    raise ValueError("it has no header with an instance_id column")


def _column(name: str) -> str:
    name = "_".join(name.lower().replace("-", " ").split())
    return _COLUMNS.get(name, name)


def _rows(rows: Iterable[Any]) -> Iterator[Verdict]:
    for row in rows:
        match row:
            case {"instance_id": name, "test_result": {"report": {"resolved": resolved}}}:  # OpenHands' own grader.
                row = {"instance_id": name, "resolved": resolved}
        # Sorted so that `reward` outranks its synonyms.
        names = sorted(row, key=lambda name: name.lower() == "reward") if isinstance(row, dict) else []
        cells = {_column(name): row[name] for name in names}
        if not cells.keys() >= {"instance_id", "reward"}:
            raise ValueError("each row needs instance_id, and reward or resolved")
        if not (instance_id := str(cells["instance_id"]).strip()):
            raise ValueError("a row has an empty instance_id")
        yield Verdict(instance_id, _reward(cells["reward"], instance_id), str(cells.get("path") or "").strip())


def _reward(value: Any, instance_id: str) -> float | None:
    text = str(value).strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    try:
        if math.isfinite(reward := float(text)):
            return reward
    except ValueError:
        pass
    raise ValueError(f"the reward of {instance_id} is {text[:40]!r}: write a number such as 0.5, true or false")
