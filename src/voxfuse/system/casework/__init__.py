"""A case, the validation that it rests on, and the examination that a report shows."""
