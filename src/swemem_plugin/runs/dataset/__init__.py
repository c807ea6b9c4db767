"""From saved runs to training data. Nothing here needs torch."""
