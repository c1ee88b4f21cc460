"""Other frameworks: watching their agents as they run, and reading their traces."""
