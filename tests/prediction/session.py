"""A connection that runs a statement under some settings, and says what was predicted."""

import json
import uuid
from contextlib import contextmanager

TABLES = """
CREATE TABLE shop AS SELECT g AS id, g % 20 AS region FROM generate_series(1, 2000 * {scale}) g
    DISTRIBUTED BY (id);
CREATE TABLE buyer AS SELECT g AS id, g % 50 AS club, 'buyer ' || g AS name
    FROM generate_series(1, 20000 * {scale}) g DISTRIBUTED BY (id);
CREATE TABLE sale AS SELECT g AS id, 1 + g * 7919::bigint % (2000 * {scale}) AS shop,
    1 + g * 104729::bigint % (20000 * {scale}) AS buyer, (g % 9973 / 7.0)::float8 AS amount
    FROM generate_series(1, 100000 * {scale}) g DISTRIBUTED BY (id)
"""
JOIN = "SELECT sum(amount) FROM sale JOIN buyer ON buyer.id = buyer WHERE club = 3"
CLOUDBERRY = {"target.engine": "cloudberry"}


class Session:
    def __init__(self, connection, schema):
        self.sql, self._schema = connection.sql, schema

    @classmethod
    @contextmanager
    def scratch(cls, cluster):
        schema = f"predicted_{uuid.uuid4().hex}"
        with cluster.connect() as connection:
            connection.sql(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
            yield cls(connection, schema)
            connection.sql(f"RESET ALL; DROP SCHEMA {schema} CASCADE")

    def set(self, settings):
        changes = [f"SET {name} = '{value}'" for name, value in settings.items()]
        self.sql(";".join(["RESET ALL", f"SET search_path = {self._schema}", *changes]))

    def run(self, sql, settings):
        """The statement's row of mppsim_last_statement."""
        self.set(settings)
        self.sql(sql)
        return self.sql("TABLE mppsim_last_statement").to_pylist()[0]

    def filters(self):
        return self.sql("TABLE anser_last_query").to_pylist()

    def explain(self, sql, settings, options="ANALYZE"):
        self.set(settings)
        return json.loads(self.sql(f"EXPLAIN ({options}, FORMAT JSON) {sql}")[0][0].as_py())[0]

    def predict(self, sql, settings):
        return self.explain(sql, settings)["Prediction"]
