"""Clients: PostgreSQL's protocol, from the first message to the last row.

`client` accepts a connection, checks its password and opens a session, if `admission` has room.
`client_commands` then turns each message from the `client_socket` into calls on that session, and
`client_results` sends the rows back. COPY has a protocol of its own: `copy_from` and `copy_to`,
which share `copy_options`. `script` runs statements without a client.
"""
