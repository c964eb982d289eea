"""Worker processes, clusters, thread limits and the analysis cache."""
