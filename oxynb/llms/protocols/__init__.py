"""The three protocols of model servers. Each has a request to write, and a reply to read."""
