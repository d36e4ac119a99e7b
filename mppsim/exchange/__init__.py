"""A runtime filter's whole journey: from build keys, between processes, to pruned probe rows.

Nothing here touches a socket or a clock. A process hands in a `port.Port`, which has both, and
passes each message that arrives to `statement.Exchanges.receive`. A live cluster does so from its
wait loop; `virtual` runs many processes on a virtual clock, for tests and for replay.

In each process a filter has one `exchange.Exchange`:

1. The `producer` turns the build keys into this process's *part*, and publishes it.
2. The parts are *folded* into one filter. In Anser's star they go to the coordinator's `channel`,
   which pushes the result to each `subscriber`. Under any other of the `topologies`, the segments
   pass them along `routes`: a `first_round` finds an `agreement` on the filter's shape, and in the
   `data_round` its bits move in `chunks`.
3. The `consumer` tests probe rows against the result.

Whatever goes wrong on the way, more rows pass: the filter *fails open*. `costs` says what a filter
costs under each topology, and `reports`, `summary` and `times` say what became of it.

`messages` are encoded by `sideband`, `push` and `hops`, with `bodies` in a `framing`. All work on
a filter's data goes through `bits.Bits`, which replay swaps for `sizes.Sizes`.
"""
