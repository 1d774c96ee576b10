import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.Statement;
import java.time.OffsetDateTime;

/** Arguments: a JDBC URL, the first id, the number of batches and the rows in each. */
public class InsertBatches {
  public static void main(String[] arguments) throws Exception {
    long id = Long.parseLong(arguments[1]);
    String sql = "INSERT INTO sales.events (id, store, event_time) VALUES (?, ?, ?)";
    try (Connection connection = DriverManager.getConnection(arguments[0]);
        PreparedStatement insert = connection.prepareStatement(sql);
        Statement call = connection.createStatement()) {
      connection.setAutoCommit(false);
      for (int batch = 0; batch < Integer.parseInt(arguments[2]); batch++) {
        for (int row = 0; row < Integer.parseInt(arguments[3]); row++) {
          insert.setLong(1, id++);
          insert.setInt(2, row % 3);
          insert.setObject(3, OffsetDateTime.now());
          insert.addBatch();
        }
        insert.executeBatch();
        connection.commit();
      }
      call.execute("CALL iceberg_optimize('sales.events')");
      connection.commit();
    }
  }
}
