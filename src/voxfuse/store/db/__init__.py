"""The database under a store: connections, schema, migrations and encryption."""
