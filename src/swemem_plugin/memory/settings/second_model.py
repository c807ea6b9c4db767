"""Settings of the modes that use a second model."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from swemem_plugin.memory.settings.base import Endpoint, Strict


class SummarizerSettings(Endpoint):
    """The second model. Without `model`, it is the agent's own."""

    window: int | None = Field(default=None, ge=1024)
    """Its context window, where litellm and its server do not tell it."""
    concurrency: int = Field(default=16, ge=1)
    """The most calls that one process has open to this endpoint."""
    timeout: float = Field(default=180, gt=0, allow_inf_nan=False)
    """Seconds for one call and its retries, from when its turn comes."""
    retries: int = Field(default=2, ge=0)
    """Further tries after a rate limit, a server error or a lost connection."""

    @property
    def is_unset(self) -> bool:
        return not (self.model or self.api_base or self.api_key or self.kwargs)

    @field_validator("api_base")
    @classmethod
    def _is_a_url(cls, api_base: str | None) -> str | None:
        if api_base and not api_base.startswith(("http://", "https://")):
            raise ValueError("it must begin with http:// or https://")
        return api_base

    @field_validator("kwargs")
    @classmethod
    def _hold_no_address(cls, kwargs: dict[str, Any]) -> dict[str, Any]:
        """Which key may be sent is decided by the address, so that must be in plain sight."""
        if kwargs.keys() & {"model", "api_base", "base_url", "api_key"}:
            raise ValueError("give model, api_base and api_key beside kwargs, not inside it")
        return kwargs


class BackgroundSettings(Strict):
    max_tokens: int = Field(default=2048, ge=32)
    """The longest summary. A small budget lowers it to a sixth of the room."""
    start_at: float | None = Field(default=None, gt=0, lt=1)
    """The share of the room in use when a summary is begun: 0.5, or 0.7 for the agent's own model."""
    keep: float = Field(default=0.1, ge=0, lt=1)
    """The share of the room, in the newest steps, that a summary leaves raw."""
    every: int | None = Field(default=None, ge=1)
    """CoMem's k: begin a summary of all steps so far at every k-th step, in place of `start_at` and `keep`."""
    lag: int | None = Field(default=None, ge=0)
    """Take each summary exactly this many steps after it was begun, waiting if need be. Unset, nothing waits."""
    reads: Literal["new", "history"] = "new"
    """What the summarizer is sent: its last summary and the steps since, or the whole raw history."""
    swap: Literal["when_useful", "at_once"] = "when_useful"
    """`when_useful` holds a summary back until room is short, or until it pays for the cache it breaks."""
    instructions: str = ""
    """Your own instructions for the summary, added to ours."""

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if self.keep >= (self.start_at or 0.5):
            raise ValueError("keep must be less than start_at")
        if self.every and self.lag and self.lag > self.every:
            raise ValueError("lag must not be more than every")
        return self


class MonitorSettings(Strict):
    seed: int = 0
    """With the task and the step's number, it decides every draw."""
    pressure_from: float = Field(default=0.20, ge=0, le=1)
    """The share of the budget left at which the chance of a compression begins to rise from 0."""
    pressure_certain: float = Field(default=0.05, ge=0, le=1)
    """The share left at which that chance is 1."""
    judge_share: float = Field(default=0.10, ge=0, le=1)
    """The share of steps on which the judge is asked. 0 is the paper's threshold-only ablation."""
    judge_gap: int = Field(default=5, ge=0)
    """The judge is not asked within this many steps of a compression, or of the start."""
    span: Literal["selective", "whole"] = "selective"
    """`whole` always replaces every step: the paper's whole-history ablation."""
    as_text: bool | None = None
    """Have the second model write its call as text, for a server that parses no tool calls. Unset, as the agent."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.pressure_certain > self.pressure_from:
            raise ValueError("pressure_certain must not be more than pressure_from")
        return self
