"""The tables of pg_catalog that show the running cluster and its sessions."""

import msgspec

from mppsim.dispatcher.system_catalog.objects import DATABASE_OID, SYSTEM_TABLES, Objects
from mppsim.dispatcher.system_catalog.registry import Rows, live_table
from mppsim.dispatcher.system_catalog.viewpoint import Activity
from mppsim.plan.tables import TEMPORARY_SCHEMA
from mppsim.settings import SETTINGS
from mppsim.sql.names import DATABASE, SYSTEM_SCHEMA

_IDLE_STATES = {"I": "idle", "T": "idle in transaction", "E": "idle in transaction (aborted)"}


@live_table(
    "dbid content smallint, role preferred_role mode status text, port integer,"
    "hostname address datadir text, warehouseid integer"
)
def gp_segment_configuration(objects: Objects) -> Rows:
    cluster = objects.seen.cluster
    state = cluster.state()
    for process in (state.coordinator, *state.segments):
        yield {
            "dbid": process.content + 2,
            "content": process.content,
            "role": "p",
            "preferred_role": "p",
            "mode": "n",
            "status": "u" if process.pid else "d",
            "port": process.port,
            "hostname": process.node or f"host{process.host}",
            "address": process.address,
            "datadir": str(cluster.directory_of(process.content)),
        }


@live_table(
    "cond integer, source target kind state text, keys filter_bytes wire_bytes bigint,"
    "density double, rows_checked rows_pruned bigint,"
    "wait_ms pickup_ms fold_ms exchange_ms probe_ms double, plugins topology text,"
    "busiest_host_bytes hops bigint, predicted_exchange_ms double, pass text"
)
def anser_last_query(objects: Objects) -> Rows:
    dispatcher, names = _own(objects).dispatcher, _column_names("anser_last_query")
    outcomes = dispatcher.last_forecast.prediction.filters if dispatcher.last_forecast else ()
    predicted = {each.number: each.exchange_ms for each in outcomes}
    for summary in dispatcher.last_filters:
        measured = {name: getattr(summary, name, None) for name in names}
        measured["pass"] = summary.pass_name
        yield measured | {"predicted_exchange_ms": predicted.get(summary.node)}


@live_table("cond sender receiver integer, message text, messages bytes bigint")
def anser_last_hops(objects: Objects) -> Rows:
    summaries = _own(objects).dispatcher.last_filters
    for cond, traffic in {each.cond: each.traffic for each in summaries}.items():
        for hop in traffic:
            yield {
                "cond": cond,
                "sender": hop.sender,
                "receiver": hop.receiver,
                "message": hop.action.name.lower(),
                "messages": hop.messages,
                "bytes": hop.bytes,
            }


@live_table(
    "cond integer, source target kind text,"
    "rows_checked rows_pruned false_positives rows_unchecked bigint"
)
def anser_last_audit(objects: Objects) -> Rows:
    for summary in _own(objects).dispatcher.last_filters:
        if summary.false_positives is not None:
            yield {name: getattr(summary, name) for name in _column_names("anser_last_audit")}


@live_table(
    "planning_ms execution_ms cpu_ms double, link_bytes filter_bytes peak_bytes bigint,"
    "predicted_ms predicted_low_ms predicted_high_ms double, predicted_link_bytes bigint"
)
def mppsim_last_statement(objects: Objects) -> Rows:
    dispatcher = _own(objects).dispatcher
    predicted: list[float | None] = [None] * 4
    if dispatcher.last_forecast:
        it = dispatcher.last_forecast.prediction
        predicted = [it.ms, it.low_ms, it.high_ms, min(round(it.link_bytes), 2**63 - 1)]
    if costs := dispatcher.last_costs:
        yield dict(zip(_column_names("mppsim_last_statement"), (*costs, *predicted), strict=True))


@live_table("budget_bytes used_bytes bigint, running waiting integer, waits bigint")
def mppsim_memory(objects: Objects) -> Rows:
    queue = objects.seen.cluster.queue
    yield {
        "budget_bytes": queue.budget.total,
        "used_bytes": max(queue.measure()),
        "running": len(queue.admitted),
        "waiting": queue.waiting,
        "waits": queue.waits,
    }


@live_table(
    "datid integer, datname text, pid sess_id integer, usename application_name client_addr text,"
    "client_port integer, backend_start query_start timestamptz,"
    "wait_event_type state query backend_type text"
)
def pg_stat_activity(objects: Objects) -> Rows:
    cluster = objects.seen.cluster
    for other in list(cluster.sessions.values()):
        client, query = other.client, other.dispatcher.statement_text
        yield {
            "datid": DATABASE_OID,
            "datname": DATABASE,
            "pid": client.session,
            "sess_id": client.session,
            "usename": client.user,
            "application_name": other.settings.application_name,
            "client_addr": client.host,
            "client_port": client.port,
            "backend_start": _timestamp(client.connected),
            "query_start": _timestamp(other.statement_started) if query else None,
            "wait_event_type": "Lock" if cluster.locks.is_waiting(client.session) else None,
            "state": "active" if other.is_active else _IDLE_STATES[other.status],
            "query": query,
            "backend_type": "client backend",
        }


@live_table("name setting short_desc text")
def pg_settings(objects: Objects) -> Rows:
    for key, setting in sorted(SETTINGS.items()):
        value = objects.seen.settings.show(key)
        yield {"name": setting.name, "setting": value, "short_desc": setting.description}


@live_table("name statement text, is_holdable is_binary is_scrollable boolean")
def pg_cursors(objects: Objects) -> Rows:
    for name, cursor in _own(objects).cursors.items():
        declared = cursor.declaration
        yield {
            "name": name,
            "statement": cursor.text,
            "is_holdable": declared.hold,
            "is_scrollable": declared.scroll,
        }


@live_table("name statement text")
def pg_prepared_statements(objects: Objects) -> Rows:
    for name, prepared in _own(objects).statements.items():
        if name:
            yield {"name": name, "statement": prepared.parsed.text if prepared else ""}


def _own(objects: Objects) -> Activity:
    return objects.seen.cluster.sessions[objects.seen.session_id]


def _column_names(table: str) -> list[str]:
    return [column.name for column in SYSTEM_TABLES[SYSTEM_SCHEMA, table].columns]


def _timestamp(seconds: float) -> int:
    return int(seconds * 1_000_000)


@live_table("oid integer, definition text")
def mppsim_definitions(objects: Objects) -> Rows:
    """As the catalog keeps them, for `mppsim import`. Their form may change."""
    for each in objects.definitions.everything():
        if each.schema != TEMPORARY_SCHEMA:
            yield {"oid": each.oid, "definition": msgspec.json.encode(each).decode()}
