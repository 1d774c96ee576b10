"""Benchmarks beside other engines. docs/performance.md describes the method."""
