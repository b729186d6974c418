"""Cached Python environments: for a job's requirements, and for the libraries of sources and sinks."""
