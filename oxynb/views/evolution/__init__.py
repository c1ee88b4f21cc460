"""Reports, proposals and prompt versions in a cell."""
