"""What a model charges for a token: the one notion of a price, for folding, replay and reports."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from swemem_plugin.memory.providers.models import model_info

_TIER_KEY = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")
_DAY = 86_400.0


@dataclass(frozen=True)
class Rates:
    """The prices of one token, in a request whose prompt is longer than `above`."""

    cached: float
    """A prompt token that is read from the cache."""
    fresh: float
    """Any other prompt token, with what it costs to write it to the cache."""
    output: float
    above: int = 0
    plain: float | None = None
    """A prompt token where nothing is cached, if that is not `fresh`."""


@dataclass(frozen=True)
class Prices:
    """In dollars where `model` is named. Otherwise they are the usual ones, relative to a plain input token."""

    tiers: tuple[Rates, ...] = (Rates(cached=0.1, fresh=1.25, output=5.0),)
    model: str | None = None
    cache_seconds: float = 300.0
    """How long an unused cache entry may live. After a longer pause, the whole prompt is billed afresh."""

    @classmethod
    def of(cls, model: str | None) -> Self:
        """litellm's prices for the model, or the usual ones if it has none."""
        info = model_info(model) if model else {}
        if listed := info.get("tiered_pricing"):
            tiers = [_rates(tier, int(tier["range"][0])) for tier in listed if tier.get("input_cost_per_token")]
        elif info.get("input_cost_per_token"):
            starts = [int(match[1]) for key in info if (match := _TIER_KEY.fullmatch(key))]
            tiers = [_rates(info, 0), *(_rates(info, k * 1_000, f"_above_{k}k_tokens") for k in sorted(starts))]
        else:
            tiers = []
        if not (model and tiers):
            return cls()
        # Claude's entries last five minutes. OpenAI keeps them for up to a day, and DeepSeek for longer.
        return cls(tuple(tiers), model, cls.cache_seconds if "claude" in model.lower() else _DAY)

    def without_cache(self) -> Self:
        """The prices for requests that never read or write a cache."""
        plain = [(tier, tier.plain or tier.fresh) for tier in self.tiers]
        return replace(self, tiers=tuple(replace(tier, cached=price, fresh=price) for tier, price in plain))

    def at(self, prompt_tokens: int) -> Rates:
        """The rates for a prompt of this length. They apply to all of its tokens."""
        return next((tier for tier in reversed(self.tiers) if prompt_tokens > tier.above), self.tiers[0])

    def cost(self, *, cached: int, fresh: int, output: int = 0) -> float:
        """The price of one request."""
        rates = self.at(cached + fresh)
        return cached * rates.cached + fresh * rates.fresh + output * rates.output


USUAL_PRICES = Prices()


def _rates(row: dict[str, Any], above: int, suffix: str = "") -> Rates:
    def price(name: str, otherwise: float) -> float:
        return next((row[key] for key in (name + suffix, name) if row.get(key) is not None), otherwise)

    plain = price("input_cost_per_token", 0.0)
    cached = price("cache_read_input_token_cost", price("input_cost_per_token_cache_hit", plain))
    fresh = max(plain, price("cache_creation_input_token_cost", plain))
    return Rates(cached, fresh, price("output_cost_per_token", 0.0), above, plain)
