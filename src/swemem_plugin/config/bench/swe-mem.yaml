# SWE-MeM's main comparison at 32K: a plain agent, one with a long window, workflow-only, and the tool.
# The paper ran Qwen3-Coder-30B-A3B in OpenHands. Serve it with a 256K window.
harness: sweagent
model: hosted_vllm/Qwen/Qwen3-Coder-30B-A3B-Instruct
dataset: verified
shuffle: true
swemem:
  budget: 32768
  recall: false # The paper has neither.
  workspace: false
arms:
  stock-32k: {window: 32768}
  stock-256k: {window: 262144}
  workflow-only:
    swemem:
      mode: monitor
      summarizer: {model: openai/gpt-5.1, api_key: $OPENAI_API_KEY}
  tool: # The paper's SFT and RL rows are this arm, with the trained model.
