"""One module for each kind of source: its driver, its types, and what it may be asked to do."""

from mppsim.federation.dialects.base import Dialect
from mppsim.federation.dialects.duckdb import DUCKDB
from mppsim.federation.dialects.mysql import MYSQL
from mppsim.federation.dialects.postgres import POSTGRES
from mppsim.federation.dialects.sqlserver import SQLSERVER

DIALECTS: dict[str, Dialect] = {
    "postgres": POSTGRES,
    "mysql": MYSQL,
    "mariadb": MYSQL,
    "sqlserver": SQLSERVER,
    "duckdb": DUCKDB,
}
