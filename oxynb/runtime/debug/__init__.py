"""Breakpoints, pauses, and questions to a person."""
