"""The engine's own filter code, timed in isolation.

`functions` are the `anser_test_bench_*` SQL functions. They run `measures` on seeded `inputs`.
`disassembly` shows what the compiler made of the loops that fold.
"""
