"""Finding the call that caused a failure, by experiments on forks of its run."""
