"""Operators and functions. Nothing here touches a socket.

An operator is a generator of batches that pulls from its inputs through `Context.run`. One that
must wait for another process yields `IDLE` instead of blocking, and every operator passes that
up, so that the motions above it keep receiving.

`operators` names the operator for each node. `join`, `aggregates` and `windows` find equal keys
through `keys`; `sort` and `windows` order rows through `ordering`. `spill` stands in front of all
four, and feeds them their input in pieces when it does not fit `statement_mem`.
"""
