"""The fault drill: `make drill`. docs/operations.md describes it."""
