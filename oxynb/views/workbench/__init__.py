"""The bank in a cell: browsing, annotating, reviewing and exporting."""
