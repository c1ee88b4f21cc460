"""`Bank`: one object for all that is kept in a database, with merging and pruning."""
