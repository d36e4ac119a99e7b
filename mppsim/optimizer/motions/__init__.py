"""Deciding where each node runs, and which rows cross the network to get there.

`distribute` walks a tree and adds a motion wherever a node needs its rows elsewhere. `joins` weighs
the ways to bring two inputs together, at the sizes that they may have once filters are
`transferred`. `steps` ends each tree where its rows are wanted: at the client, in a table, or in
every process.
"""
