"""What each kind of statement does. A statement sees only a `runner.Runner`, not its session.

`commands` says what a statement returns and must lock, and performs it. It passes CREATE, ALTER and
DROP to `definitions`, and INSERT, UPDATE, DELETE and COPY FROM to `writes`. Both check unique keys
and NOT NULL with the queries in `constraints`. At start, `upgrade` brings the definitions that an
earlier release stored up to date.
"""
