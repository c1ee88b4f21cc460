"""The host: all that touches IPython, ipykernel and ipywidgets."""
