"""pg_catalog and information_schema: ordinary tables, whose rows the coordinator makes when a scan
reads them.

`objects` lists the schemas and relations that a session sees from its `viewpoint`, with oids like
PostgreSQL's, and `parts` their indexes and constraints. `registry` declares a table from its
columns and a function that makes its rows from those objects. `definitions`, `types`, `comments`,
`fixed`, `standard` and `monitoring` are the tables, and `answers` is what functions such as
pg_get_viewdef return.
"""

from mppsim.dispatcher.system_catalog import comments, definitions, fixed, monitoring, standard  # noqa: F401
from mppsim.dispatcher.system_catalog.objects import SYSTEM_TABLES
from mppsim.dispatcher.system_catalog.registry import as_vectors, system_rows

__all__ = ["SYSTEM_TABLES", "as_vectors", "system_rows"]
