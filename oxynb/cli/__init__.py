"""The `oxynb` command. Each module here adds its own subcommands."""
