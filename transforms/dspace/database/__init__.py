"""Read DSpace's PostgreSQL database from a dump or a server."""
