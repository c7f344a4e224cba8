"""Benchmarks. Each bench_NAME.py has a main() that measures its figures and calls table.show()."""
