"""Learning from few labels: choosing what to label, and a classifier with no language model."""
