"""A segment process. It is forked from a process that has imported `preload`, or Ray runs it as an
`actor`. `server` accepts connections, and a `worker` serves one session."""
