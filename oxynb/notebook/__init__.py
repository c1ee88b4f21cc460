"""All that touches a notebook: IPython, ipykernel, ipywidgets and marimo."""
