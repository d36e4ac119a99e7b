"""What the commands run. Most modules are named after their command.

`join_cells` has the join benchmark's tables, and `memory` measures its peak memory. `suite` runs a
directory of queries over `suite_data`, `mixed_data`, `graph_data` or `job_data` (whose shape is in
`job_tables`); `suite_apart` does that for one engine at a time, under --save. `sweep` runs a user's
file (`sql_files`) under each combination of settings (`sweep_grid`), skips runs that a prediction
can replace (`sweep_targets`), and names the settings that did nothing (`sweep_effects`).
"""
