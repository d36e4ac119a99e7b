"""Writing trials down.

`figures` formats numbers, and `columns` picks them from a trial. `results` collects a benchmark's
trials and prints them in a `text_table`; `spreadsheet` writes CSV. `markdown` lays out every
report. `write_up` fills one for a benchmark or sweep, with its `environment`, its `suite_tables`
and a `verdict`.
"""
