"""What other systems recorded, read as runs: chat logs, and OpenTelemetry's spans."""
