"""A segment process. `__main__` forks them, or Ray runs each as an `actor`. `server` accepts
connections, and a `worker` serves one session."""
