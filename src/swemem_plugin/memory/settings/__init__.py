"""Everything under the `swemem` key, the same in both harnesses."""

import re
from typing import Any, Literal, get_args

from pydantic import Field, ValidationError, field_validator

from swemem_plugin import SwememError
from swemem_plugin.memory.settings.base import Strict
from swemem_plugin.memory.settings.digest import DigestSettings
from swemem_plugin.memory.settings.second_model import BackgroundSettings, MonitorSettings, SummarizerSettings

Mode = Literal["tool", "monitor", "background", "digest"]


class Settings(Strict):
    mode: str = "tool"
    """Who compresses: `tool`, `digest`, `background`, `monitor`, or the import path of a `Policy`."""
    budget: int | None = Field(default=None, ge=512)
    """The most prompt tokens ever sent. Defaults to 65,536, or 32,768 where the model's window is unknown."""
    window: int | None = Field(default=None, ge=1024)
    """The model's context window, where the harness, litellm and the server do not tell it."""
    max_step_tokens: int | None = Field(default=None, ge=64)
    """A larger step is clipped before it is first sent. Defaults to a quarter of the budget."""
    recall: bool = True
    """Offer the `recall` tool, and `compress`'s `keep` argument."""
    workspace: bool | Literal["history"] = True
    """Show the workspace's changes at each compression. `history` infers them and runs no command."""
    store_queries: bool = True
    """SWE-agent only: keep each step's whole prompt in the trajectory, where its web inspector reads it."""
    save_token_ids: bool = False
    """Ask the server for token ids and log-probs, and save them for GRPO. Needs vLLM."""
    base_model_class: str | None = None
    """mini-swe-agent only: the `model_class` that you would use without the plugin, such as `litellm_response`."""
    digest: DigestSettings = DigestSettings()
    summarizer: SummarizerSettings = SummarizerSettings()
    background: BackgroundSettings = BackgroundSettings()
    monitor: MonitorSettings = MonitorSettings()

    @property
    def continues_the_agent(self) -> bool:
        """Whether a background summary is the agent's own model's, written by continuing its cached request."""
        return self.summarizer.is_unset and self.background.reads == "new"

    @field_validator("mode")
    @classmethod
    def _names_a_policy(cls, mode: str) -> str:
        """Only its form is checked. Settings are also read from trajectories, which must not cause an import."""
        if mode not in get_args(Mode) and not re.fullmatch(r"\w+(\.\w+)*[.:]\w+", mode):
            raise ValueError(f"it must be one of {', '.join(get_args(Mode))}, or an import path such as module.Class")
        return mode

    @classmethod
    def parse(cls, value: Any) -> Settings:
        """A bare `swemem:` key is null, and means the defaults."""
        try:
            return cls.model_validate({} if value is None else value)
        except ValidationError as error:
            raise SwememError(explain(error, "swemem")) from None


def explain(error: ValidationError, *parents: str) -> str:
    """One line that names each key at fault, and none of the values: they may be secrets."""
    return "; ".join(
        f"{'.'.join(map(str, (*parents, *problem['loc'])))}: "
        + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, "))
        for problem in error.errors()
    )
