import java.io.*;
import java.sql.*;
import java.time.*;
import java.util.*;
import org.postgresql.PGConnection;

/** Uses each database that an argument names, and prints lines of: its number, a topic, a fact. */
public class Jdbc {
    interface Action { void run() throws Exception; }
    interface Query { ResultSet run() throws Exception; }

    static final int RUNS = 7; // from its sixth run on, a prepared statement gets binary results
    static int database;
    static String topic;

    public static void main(String[] urls) throws Exception {
        for (database = 0; database < urls.length; database++) {
            try (Connection connection = DriverManager.getConnection(urls[database])) {
                metadata(connection.getMetaData());
                connection.setAutoCommit(false);
                statements(connection);
            }
        }
    }

    static void metadata(DatabaseMetaData m) {
        rows("getCatalogs", () -> m.getCatalogs());
        rows("getSchemas", () -> m.getSchemas());
        rows("getTables", () -> m.getTables(null, "shop", "%", null));
        rows("getColumns", () -> m.getColumns(null, "shop", "%", "%"));
        rows("getTypeInfo", () -> m.getTypeInfo());
        rows("getUDTs", () -> m.getUDTs(null, "shop", "%", new int[] {Types.DISTINCT}));
        rows("getFunctions", () -> m.getFunctions(null, "shop", "%"));
        rows("getFunctionColumns", () -> m.getFunctionColumns(null, "shop", "%", "%"));
        rows("getProcedures", () -> m.getProcedures(null, "shop", "%"));
        rows("getProcedureColumns", () -> m.getProcedureColumns(null, "shop", "%", "%"));
        rows("getCrossReference", () -> m.getCrossReference(null, "shop", "item", null, "shop", "sale"));
        for (String table : List.of("item", "sale")) {
            rows("getPrimaryKeys", () -> m.getPrimaryKeys(null, "shop", table));
            rows("getIndexInfo", () -> m.getIndexInfo(null, "shop", table, false, true));
            rows("getImportedKeys", () -> m.getImportedKeys(null, "shop", table));
            rows("getExportedKeys", () -> m.getExportedKeys(null, "shop", table));
            rows("getBestRowIdentifier", () -> m.getBestRowIdentifier(null, "shop", table, 0, true));
            rows("getVersionColumns", () -> m.getVersionColumns(null, "shop", table));
            rows("getTablePrivileges", () -> m.getTablePrivileges(null, "shop", table));
            rows("getColumnPrivileges", () -> m.getColumnPrivileges(null, "shop", table, "id"));
        }
        run("limits", () -> print(m.getMaxColumnNameLength(), m.getMaxColumnsInIndex()));
        run("isolation", () -> print(m.getDefaultTransactionIsolation()));
        run("getSQLKeywords", () -> print(m.getSQLKeywords().contains("ilike")));
    }

    static void statements(Connection c) {
        transaction(c, "session", () -> {
            c.setSchema("shop");
            c.setClientInfo("ApplicationName", "till");
            print(c.getSchema(), c.isValid(60), c.getTransactionIsolation(), c.getClientInfo());
        });
        transaction(c, "every type", () -> {
            PreparedStatement query = c.prepareStatement("SELECT * FROM typed WHERE n > ? ORDER BY n");
            for (int run = 0; run < RUNS; run++) {
                query.setInt(1, 0);
                printRows(query.executeQuery());
            }
        });
        transaction(c, "parameters", () -> {
            ResultSet row = c.createStatement().executeQuery("SELECT * FROM typed WHERE n = 1");
            row.next();
            int width = row.getMetaData().getColumnCount();
            PreparedStatement insert = c.prepareStatement(
                "INSERT INTO typed VALUES (?" + ", ?".repeat(width - 1) + ")");
            for (int at = 1; at <= width; at++) {
                if (row.getMetaData().getColumnName(at).equals("mood")) {
                    insert.setObject(at, row.getString(at), Types.OTHER);
                } else {
                    insert.setObject(at, row.getObject(at));
                }
            }
            for (int run = 0; run < RUNS; run++) print(insert.executeUpdate());
            printRows(c.createStatement().executeQuery("SELECT * FROM typed ORDER BY n"));
        });
        transaction(c, "setArray", () -> {
            PreparedStatement query = c.prepareStatement(
                "SELECT array_agg(id ORDER BY id), ?::uuid[] FROM item WHERE id = ANY (?) OR name = ANY (?)");
            for (int run = 0; run < RUNS; run++) {
                query.setArray(1, c.createArrayOf("uuid", new UUID[] {new UUID(1, run), null}));
                query.setArray(2, c.createArrayOf("integer", new Integer[] {run, 50, null}));
                query.setObject(3, new String[] {"item 9", "a \"b\""});
                printRows(query.executeQuery());
            }
        });
        transaction(c, "ResultSetMetaData", () -> {
            ResultSetMetaData m = c.prepareStatement("SELECT *, 1 AS one FROM typed, cheap, sale").getMetaData();
            for (int at = 1; at <= m.getColumnCount(); at++) {
                print(m.getColumnLabel(at), m.getColumnType(at), m.getColumnTypeName(at),
                    m.getPrecision(at), m.getScale(at), m.getTableName(at), m.isNullable(at),
                    m.isAutoIncrement(at));
            }
        });
        transaction(c, "batches and fetch size", () -> {
            PreparedStatement insert = c.prepareStatement("INSERT INTO item (id, \"Added\") VALUES (?, ?)");
            for (int id = 101; id < 110; id++) {
                insert.setInt(1, id);
                insert.setObject(2, OffsetDateTime.parse("2020-01-02T03:04:05+06:00").plusDays(id));
                insert.addBatch();
            }
            print(insert.executeBatch());
            Savepoint savepoint = c.setSavepoint();
            c.createStatement().execute("DELETE FROM item WHERE id > 100");
            c.rollback(savepoint);
            Statement query = c.createStatement();
            query.setFetchSize(4);
            printRows(query.executeQuery("SELECT * FROM item WHERE id > 98 ORDER BY id"));
        });
        transaction(c, "updatable rows", () -> {
            ResultSet row = c.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)
                .executeQuery("SELECT id, name FROM item WHERE id = 7");
            row.next();
            row.updateString("name", "changed");
            row.updateRow();
            printRows(c.createStatement().executeQuery("SELECT * FROM item WHERE id = 7"));
        });
        transaction(c, "copy", () -> {
            var copier = c.unwrap(PGConnection.class).getCopyAPI();
            for (String format : List.of("csv", "binary")) {
                var bytes = new ByteArrayOutputStream();
                copier.copyOut("COPY (TABLE typed ORDER BY n) TO STDOUT (FORMAT " + format + ")", bytes);
                var input = new ByteArrayInputStream(bytes.toByteArray());
                print(copier.copyIn("COPY typed FROM STDIN (FORMAT " + format + ")", input));
            }
            printRows(c.createStatement().executeQuery("TABLE typed ORDER BY n"));
        });
    }

    static void transaction(Connection connection, String name, Action action) {
        run(name, action);
        run(name, connection::rollback);
    }

    static void rows(String name, Query query) {
        run(name, () -> {
            ResultSet rows = query.run();
            print(rows.getMetaData().getColumnCount());
            printRows(rows);
        });
    }

    static void run(String name, Action action) {
        topic = name;
        try {
            action.run();
        } catch (Exception error) {
            print("FAILED", error);
        }
    }

    static void printRows(ResultSet rows) throws SQLException {
        while (rows.next()) {
            Object[] values = new Object[rows.getMetaData().getColumnCount()];
            for (int at = 0; at < values.length; at++) {
                Object value = rows.getObject(at + 1);
                values[at] = value instanceof Array array ? array.getArray() : value;
            }
            print(values);
        }
    }

    static void print(Object... values) {
        System.out.println(database + "\t" + topic + "\t" + Arrays.deepToString(values).replace('\n', ' '));
    }
}
