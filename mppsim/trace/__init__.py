"""Trace replay: where an exchange's time went, and what it would take elsewhere.

Reading. `read.read_trace` finds each file's columns (`layout`) and hands it to `csv_log` or
`text_log`, which turn Anser's lines (`messages`) into rows of numbers (`lines`). `table` sorts
those into exchanges and `clocks` puts them on one clock. A `Trace` then builds an
`exchange.Exchange` when one is asked for.

Explaining. `timeline` finds spans and the critical path, and `diagnose` says what they mean.
`terminal` and `export` show both; `replay.Replay` picks what to show.

Predicting. A `scenario` gives the conditions, and `costs` what the trace says each step takes.
`predict` has `prediction.exchange` run the exchange under them on a virtual clock, `live` does the
same with real processes, and `forecast` shows the results.
Only this half loads the filters' kernels.
"""
