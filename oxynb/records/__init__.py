"""Plain data: what a run leaves behind, and what goes to and from a model."""
