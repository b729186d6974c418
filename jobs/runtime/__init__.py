"""Runs Python, script and PySpark jobs. Nothing here imports Django."""
