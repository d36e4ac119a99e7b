"""What several rules use.

`context` is what a rule may look at besides the query, `steps` adds steps to it, `simplify` tidies
expressions, and `logic` and `properties` draw conclusions about conditions and nodes.
"""
