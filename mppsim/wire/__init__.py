"""What the cluster's own processes say to each other: bytes in, messages out, and no sockets.

Everything travels in `frames`. A frame holds rows, a control message from `messages`, or a message
of `exchange`.
"""
