"""The tools for saved runs: making them, reading, comparing and viewing them, and training on them."""
