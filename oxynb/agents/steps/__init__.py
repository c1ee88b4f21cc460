"""Agents that plan their own queue of steps, and teams of them."""
