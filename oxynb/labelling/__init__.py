"""From calls to samples, and from samples to annotated and approved data."""
