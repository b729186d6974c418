"""The graph of datasets and what connects them, as one user may see it."""
