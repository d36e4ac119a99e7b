"""What the cluster's own processes say to each other: bytes in, messages out, and no sockets.

Everything travels in `frames`. A frame holds rows, a control message from `messages`, a filter's
part as NUL-free text on its way up (`sideband`), or a finished filter on its way down (`push`).
"""
