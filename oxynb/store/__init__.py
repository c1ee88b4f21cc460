"""The database, its migrations, and writing runs to it and reading them back."""
