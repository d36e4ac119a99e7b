"""A segment process. `__main__` forks them, `server` accepts connections, and a `worker` serves
one session."""
