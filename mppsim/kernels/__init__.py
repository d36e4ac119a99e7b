"""What hot loops are made with.

`jit` compiles them, `cache` keeps their machine code on disk, and `linking` loads it from there.
`intrinsics` adds machine operations that numba lacks, `regions` orders accesses to large arrays,
and `machine` says how large this machine's caches are.
"""
