"""Folders for confined processes, and Apache Spark waiting in them: for runs, and for checks while editing."""
