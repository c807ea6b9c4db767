"""Settings of the digest."""

from pydantic import Field

from swemem_plugin.memory.settings.base import Strict


class DigestSettings(Strict):
    """How large a digest is, and when one is written."""

    share: float = Field(default=0.4, gt=0, le=0.5)
    """The most that a digest takes of the budget left beside the task. It takes less where the run needs less."""
    recent_share: float = Field(default=0.03, ge=0, le=0.3)
    """The share of the budget left beside the task in which a fold keeps recent steps whole, besides the latest."""
    patience: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    """Fold once keeping old steps has cost this many times what the fold will. At 1,000, only a full budget folds."""
