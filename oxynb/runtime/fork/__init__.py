"""Running a recorded run again, with its earlier calls answered from the record."""
