"""A segment process. It is forked from a process that has imported `preload`, or Ray runs it as an
`actor`. `listener` accepts connections, `server` joins them into gangs, and a `worker` serves
each gang."""
