# Curriculum SFT of an adapter. It fits Qwen3-4B on a 24 GB card, with rows as long as the default budget.
lora: 16
stage1:
  learning_rate: 2.0e-4  # An adapter needs about ten times the rate of full weights.
stage2:
  learning_rate: 2.0e-5
