"""Runs and comparisons for people to read: in the terminal, and as offline pages."""
