"""pg_catalog and information_schema: ordinary tables, whose rows the coordinator makes when a scan
reads them.

`registry` declares a table from its columns and a function that gives its rows. `objects` lists a
snapshot's schemas and relations under PostgreSQL's kind of oids, and `parts` their indexes and
constraints. `definitions`, `types`, `comments`, `fixed`, `standard` and `monitoring` are the
tables, and `answers` is what functions such as pg_get_viewdef return. All of them see only a
`viewpoint`.
"""

from mppsim.dispatcher.system_catalog import comments, definitions, fixed, monitoring, standard  # noqa: F401
from mppsim.dispatcher.system_catalog.registry import SYSTEM_TABLES, as_vectors, system_rows

__all__ = ["SYSTEM_TABLES", "as_vectors", "system_rows"]
