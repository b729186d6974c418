"""Channels, the alerts of any resource, and their delivery."""
