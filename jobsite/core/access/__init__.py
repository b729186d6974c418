"""Who may do what: users, projects, resources, grants, tokens and secrets."""
