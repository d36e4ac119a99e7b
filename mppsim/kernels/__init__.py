"""What hot loops are made with.

`jit` compiles and caches them, `intrinsics` adds machine operations that numba lacks, `regions`
orders accesses to large arrays, and `machine` says how large this machine's caches are.
"""
