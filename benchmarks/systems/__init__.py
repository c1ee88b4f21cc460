"""The same workloads, written for each system that `benchmarks.speed` compares.

Each module has `agent(script)` and `tree(script)`, which build one and give a function to ask it.
"""
