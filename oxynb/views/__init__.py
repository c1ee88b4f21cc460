"""What widgets ask for, and static pictures. It knows nothing of IPython."""
