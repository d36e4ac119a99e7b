"""The engine's own filter code, timed in isolation.

`measures` holds what the `anser_test_bench_*` SQL functions do, on the seeded data of `inputs`.
`disassembly` shows what the compiler made of the loops that fold.
"""
