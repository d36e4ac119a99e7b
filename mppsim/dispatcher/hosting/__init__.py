"""Where segments run, and how much memory they may have.

`segments.Segments` is all that the coordinator knows of it. `local_segments` are processes on this
machine, and `ray_segments` are actors on `ray_nodes`; both start with the same `environment`.
`budget` divides the machines' memory between the processes. After installing, the `precompiler`
fills the kernel cache in the background.
"""
