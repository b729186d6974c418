"""Removing what has grown old, and files that nothing names."""
