# SWE-bench Verified in mini-swe-agent: the stock agent, which compacts near the model's window, against two modes.
harness: mini
dataset: verified
shuffle: true # So that a slice spans the repositories.
arms: [stock, tool, digest]
