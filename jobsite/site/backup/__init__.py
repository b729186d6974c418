"""Keeping a site for years: backups, restores and its secret key."""
