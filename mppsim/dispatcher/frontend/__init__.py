"""Clients: PostgreSQL's protocol, from the first message to the last row."""
