"""The three forms in which models are asked, each read as chat messages and written back."""
