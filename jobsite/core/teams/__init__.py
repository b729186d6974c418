"""People and projects: users, groups, members, secrets and tokens, with their pages and calls."""
