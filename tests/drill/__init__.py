"""The fault drill: `make drill`. docs/operations/failures.md describes it."""
