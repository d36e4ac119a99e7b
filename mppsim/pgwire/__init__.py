"""PostgreSQL's client protocol, version 3.0, without sockets: bytes in, messages out.

`frontend` decodes what a client sends and `backend` encodes the replies. `scram` checks the
password. `oids` names SQL types as clients know them, `parameters` reads the values that they
bind, and `rows` writes whole batches as DataRow messages, in text or in the forms of `binary`.
`binary_copy` reads and writes such rows as COPY's binary format; `fields` cuts them, and arrays,
into values.
"""

# A client that starts with this option on gets each batch of a result as one row, holding an
# Arrow IPC stream. That is how the Python API fetches results without touching their rows.
ARROW_RESULTS_OPTION = "mppsim.arrow_results"
