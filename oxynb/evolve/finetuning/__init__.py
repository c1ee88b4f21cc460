"""Training a small local model to do one agent's work."""
