"""What every part needs: errors, secrets, threads, files and text."""
