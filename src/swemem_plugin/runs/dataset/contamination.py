"""Finds a benchmark's instances in training data, since it cannot measure a model that was trained on them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from swemem_plugin import SwememError
from swemem_plugin.runs.dataset.source import Tally
from swemem_plugin.runs.extras import require


@dataclass(frozen=True)
class Benchmark:
    name: str
    instances: set[str]

    @classmethod
    def load(cls, name: str) -> Self:
        """Reads instance ids from a text or Parquet file, or from the test split of a Hugging Face data set."""
        try:
            instances = _instances(name)
        except (OSError, ValueError, LookupError) as error:
            raise SwememError(f"The instances of {name} cannot be read: {error}") from None
        if not instances:
            raise SwememError(f"{name} names no instance.")
        return cls(name, instances)

    def check(self, instances: set[str], tally: Tally) -> None:
        if shared := sorted(instances & self.instances):
            tally.warn(
                f"The data holds {len(shared):,} of the instances of {self.name}, such as {shared[0]}. "
                "A score on it would say little about a model trained on this."
            )


def _instances(name: str) -> set[str]:
    path = Path(name)
    if path.suffix == ".parquet":
        return set(require("pyarrow.parquet").read_table(path, columns=["instance_id"])["instance_id"].to_pylist())
    if path.is_file() or path.suffix in (".txt", ".json", ".jsonl", ".csv", ".tsv"):
        text = path.read_text(encoding="utf-8-sig")
        return set(re.findall(r'"instance_id"\s*:\s*"([^"]+)"', text) or re.findall(r"[\w.-]+", text))
    return set(require("datasets").load_dataset(name, split="test")["instance_id"])
