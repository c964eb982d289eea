"""One module for each `voxfuse study NAME`."""
