"""Reading what people export: SQL `scripts`, CSV `tables`, and a `server`'s catalog.

All add to one `dump.Dump`. Statistics hold private values, so errors name a place and quote none.
"""
