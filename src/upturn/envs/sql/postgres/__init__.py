"""A live PostgreSQL server as a source. Only `server` and `database` import the driver."""
