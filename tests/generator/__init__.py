"""Random schemas, data, settings and statements, whose answers must be PostgreSQL's.

A seed makes one *world*: a segment count, a few tables (`tables`) and an endless run of statements
(`statements`, from `queries`, `networks` and `expressions`). Each has exactly one right answer.
Some are run as `views`. `compare` runs them on both servers. For a long run:

    python -m tests.generator --seed 1000 --queries 20000

Seeds from 1000000 on have tables of up to 150,000 rows, and take much longer. Each fault
that this has found is kept in `cases/`.
"""
