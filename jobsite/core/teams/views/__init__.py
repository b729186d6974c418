"""The pages. Each loads, checks, calls an action and renders."""
