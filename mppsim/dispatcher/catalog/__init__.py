"""The committed database, and the transactions that change it."""
