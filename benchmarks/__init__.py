"""Benchmarks. Each module whose name has no leading underscore is a suite with a `main()`."""
