"""Spark jobs: graphs of stages. Only `validation` and `running` import an engine."""
