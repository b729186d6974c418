"""Spark jobs: graphs of stages. Only `validation` and `runner` import an engine."""
