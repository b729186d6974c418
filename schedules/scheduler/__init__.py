"""Saving schedules, listening for their triggers, and firing them; with their pages and calls."""
