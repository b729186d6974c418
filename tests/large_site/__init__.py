"""The furnished site, grown by SQL to any size, and every address that it answers. For tests and benchmarks."""
