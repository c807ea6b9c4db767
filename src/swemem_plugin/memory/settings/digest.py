"""Settings of the digest."""

from pydantic import Field

from swemem_plugin.memory.settings.base import Strict


class DigestSettings(Strict):
    """Shares are of the room that the budget leaves beside the task."""

    share: float = Field(default=0.4, gt=0, le=0.4)
    """The most that a digest takes."""
    recent_share: float = Field(default=0.03, ge=0, le=0.3)
    """For the steps before the latest one that a fold leaves as they are."""
    patience: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    """Fold once keeping old steps has cost this many times what the fold will. At 1,000, only a full budget folds."""
