"""Attached databases. Nothing here is imported until a session attaches one.

`attached.AttachedDatabase` is what ATTACH makes: it describes remote tables to the binder, and
`statistics` measures them for the optimizer. `relations.Deparser` turns a subtree of the plan into
one SELECT, with `expressions.Translator`; both write only what the source's `dialects.base.Dialect`
lists, and raise `StaysLocal` for the rest. `optimizer.federate` decides which subtrees to send.
On a segment, `scan.RemoteScans` adds the runtime filters' keys and reads through a `reader.Reader`;
`values` converts what arrives. `optimizer.foreign_types` guards the types that are held as text.
"""
