"""Where the speech is, how good it is, and which words it holds."""
