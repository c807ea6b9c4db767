"""The trainers: curriculum SFT, Memory-aware GRPO and CoMem's summarizer."""
