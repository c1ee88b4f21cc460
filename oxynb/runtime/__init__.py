"""Components, the runs that call them, and the pipeline that every call takes."""
