"""Logstores: append-only stores of log events, in shards, with a retention."""
