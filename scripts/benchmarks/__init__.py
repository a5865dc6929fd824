"""The benchmarks that scripts/bench.py runs, with their inputs and their timing."""
