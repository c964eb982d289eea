"""The HTTP service over a speaker store, and the page to try it."""
