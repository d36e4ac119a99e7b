"""A segment process. `server` accepts connections, and a `worker` serves one session."""
