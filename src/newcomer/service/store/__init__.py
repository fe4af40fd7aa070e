"""All that the service has been told, in SQLite or PostgreSQL."""
