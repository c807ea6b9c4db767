"""A stage's peak memory on one device, from the model's config alone. `benchmarks.train_memory` checks it."""

from dataclasses import dataclass
from typing import Any, Self

import torch

from swemem_plugin.runs.train.models import MLP_TOKENS, has_experts, lora_modules

GIB = 2**30
_FP32 = 4
_HEAD_TILE = 4_096 * 32_768
"""The logits that TRL's fused head holds at once."""


@dataclass(frozen=True)
class ModelShape:
    parameters: int
    adapter_per_rank: int
    embedding: int
    """The parameters of the output head."""
    layers: int
    hidden: int
    heads: int
    queries: int
    keys: int
    mlp: int
    """This and the two above are widths for one token. Of a mixture, it is that of the experts that a token visits."""
    experts: int
    """How many experts a token visits, or 0."""
    holds_scores: bool
    """Eager attention holds a score for every pair of tokens, in every head."""
    holds_mask: bool
    """A sliding window needs a mask over every pair of tokens."""

    @classmethod
    def of(cls, model: Any, adapted: tuple[str, ...]) -> Self:
        """`model` may be on the meta device."""
        config = model.config.get_text_config()
        heads, hidden = config.num_attention_heads, config.hidden_size
        head = getattr(config, "head_dim", None) or hidden // heads
        experts = config.num_experts_per_tok if has_experts(config) else 0
        width = getattr(config, "moe_intermediate_size", None) if experts else None
        width = width or getattr(config, "intermediate_size", None) or 4 * hidden
        endings = tuple(f".{name}" for name in adapted or lora_modules(model))
        linears = [one for name, one in model.named_modules() if name.endswith(endings)]
        attention = config._attn_implementation
        return cls(
            parameters=model.num_parameters(),
            adapter_per_rank=sum(sum(one.weight.shape) for one in linears if isinstance(one, torch.nn.Linear)),
            embedding=config.vocab_size * hidden,
            layers=config.num_hidden_layers,
            hidden=hidden,
            heads=heads,
            queries=heads * head,
            keys=(getattr(config, "num_key_value_heads", None) or heads) * head,
            mlp=(max(width) if isinstance(width, list) else width) * (experts or 1),
            experts=experts,
            holds_scores=attention == "eager",
            holds_mask=attention == "sdpa" and "sliding_attention" in (getattr(config, "layer_types", None) or ()),
        )


@dataclass(frozen=True)
class Workload:
    """All that decides one process's peak."""

    shape: ModelShape
    row: int
    """The tokens of the longest row."""
    rows_per_pass: int
    lora: int | None
    checkpointing: bool
    on_gpu: bool
    bf16: bool
    shards: int = 1
    """The processes that FSDP divides the weights among."""
    has_reference: bool = False
    """Whether a KL term needs the starting weights. Under an adapter they are there already."""
    summaries: int = 0
    """How many are sampled at once."""
    low_memory: bool = False

    @property
    def peak(self) -> float:
        """In GiB. Sampling and training take turns, so only the larger counts."""
        return (self.weights + max(self.activations, self.sampling)) / GIB

    @property
    def weights(self) -> float:
        """With their gradients and Adam's two moments, all in fp32."""
        shape = self.shape
        if self.lora:
            held = shape.parameters * self._compute + shape.adapter_per_rank * self.lora * 4 * _FP32
        else:
            held = shape.parameters * (4 + self.has_reference) * _FP32
        # FSDP gathers the embeddings, the head and two layers.
        gathered = 2 * (shape.embedding + shape.parameters / shape.layers) * self._compute
        return held / self.shards + gathered * (self.shards > 1)

    @property
    def activations(self) -> float:
        shape, tokens = self.shape, self.row * self.rows_per_pass
        attention = tokens * self._attention_bytes + self._pairs * self.rows_per_pass
        tiled = self.low_memory and not shape.experts
        mlp = (min(tokens, MLP_TOKENS) if tiled else tokens) * self._mlp_bytes
        if not self.checkpointing:
            kept = 0.8 * (shape.layers - 1) * (attention + mlp)
        elif self.low_memory and self.on_gpu:
            kept = 0
        else:
            kept = shape.layers * tokens * shape.hidden * self._stream
        # A trained layer's new gradients stand beside the accumulated ones, and the head's do until the pass ends.
        gradients = 0 if self.lora else (shape.embedding + shape.parameters / shape.layers) * _FP32
        forward = self._cast_weights + 0.6 * (attention + mlp)
        backward = attention + mlp + gradients
        head = (
            _HEAD_TILE * (self._compute if self.on_gpu else 9 * _FP32) * min(1, shape.embedding / shape.hidden / 2**15)
        )
        scoring = head * min(1, tokens / 4_096) + 4 * tokens * shape.hidden * _FP32 + gradients
        return kept + max(backward, scoring, 2 * gradients, forward)

    @property
    def offloaded(self) -> int:
        """What `low_memory` keeps in host memory. torch pins each layer's input in a block of a power of two."""
        if not (self.low_memory and self.on_gpu and self.checkpointing):
            return 0
        layer_input = self.row * self.rows_per_pass * self.shape.hidden * self._stream
        return self.shape.layers << (layer_input - 1).bit_length()

    @property
    def cache(self) -> float:
        """The keys and values of one summary's history. Rotating the keys gives them the type of the weights."""
        return self.shape.layers * self.shape.keys * self.row * (self._stream + self._compute)

    @property
    def sampling(self) -> float:
        reading = (self.row * (self._attention_bytes + self._mlp_bytes) + self._pairs) / 2
        return self.summaries and self.summaries * (self.cache + reading) + self._cast_weights

    @property
    def _compute(self) -> int:
        """The bytes of a number that comes out of a matrix product."""
        return 2 if self.bf16 else _FP32

    @property
    def _stream(self) -> int:
        """The bytes of a number between layers, which takes the type of the weights. FSDP casts those first."""
        return self._compute if self.lora or self.shards > 1 else _FP32

    @property
    def _cast_weights(self) -> int:
        """Autocast keeps a bf16 copy of each trained matrix until the forward pass ends."""
        return self.shape.parameters * self._compute if self._stream != self._compute else 0

    @property
    def _attention_bytes(self) -> float:
        """For each token, at the peak of one layer's backward pass. Norms and rotations run in fp32 at any precision.

        These factors and the MLP's were fitted to traces of every tensor in Qwen3's and Llama's layers.
        """
        return (6 * self.shape.hidden + 4 * (self.shape.queries + self.shape.keys)) * _FP32

    @property
    def _mlp_bytes(self) -> float:
        shape = self.shape
        return shape.mlp * 5.5 * self._compute + shape.experts * shape.hidden * 3 * _FP32

    @property
    def _pairs(self) -> int:
        shape = self.shape
        return self.row**2 * (shape.holds_scores * shape.heads * 3 * _FP32 + shape.holds_mask * (1 + 2 * self._compute))
