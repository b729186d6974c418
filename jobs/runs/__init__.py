"""Runs: how they start, wait and end, and what they leave on record."""
