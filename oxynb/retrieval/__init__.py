"""Collections of text that agents search."""
