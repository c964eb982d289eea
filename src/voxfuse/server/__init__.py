"""Front ends over HTTP, which need the `server` extra."""
