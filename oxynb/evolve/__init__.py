"""Measuring a system, and making it better from what the bank holds."""
