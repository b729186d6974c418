"""Streams, on screen data transformation jobs: an SPL rule run continuously from one Logstore to others."""
