"""A project's home page."""
