// Serves Iceberg's reference REST implementation over a JDBC catalog, on loopback only.
//
// Iceberg's own launcher listens on every address and has one catalog. Here the X-Catalog request
// header picks a catalog, made on first use, so that each test starts from an empty one.
//
// Arguments: the port, the SQLite file, then the catalogs' properties as key=value.

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.Files;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.jdbc.JdbcClientPool;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

public class RestCatalog extends HttpServlet {
  private final Map<String, RESTCatalogServlet> catalogs = new ConcurrentHashMap<>();
  private final Map<String, String> properties;
  private final JdbcClientPool database;
  private final FileIO io;

  RestCatalog(String sqliteFile, Map<String, String> properties) {
    S3FileIO s3 = new S3FileIO();
    s3.initialize(properties);
    this.properties = properties;
    this.database = new JdbcClientPool(1, "jdbc:sqlite:" + sqliteFile + "?synchronous=off", Map.of());
    this.io = new S3OrLocalFileIO(s3);
  }

  /** A catalog's name is also its warehouse location. */
  private RESTCatalogServlet open(String warehouse) {
    Map<String, String> own = new HashMap<>(properties);
    own.put("warehouse", warehouse);
    own.put("uri", "unused");
    own.put("jdbc.schema-version", "V1");
    own.put("jdbc.strict-mode", "true");
    JdbcCatalog catalog = new JdbcCatalog(unused -> io, unused -> database, true);
    catalog.initialize(warehouse, own);
    return new RESTCatalogServlet(new RESTCatalogAdapter(catalog));
  }

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response)
      throws ServletException, IOException {
    catalogs.computeIfAbsent(request.getHeader("X-Catalog"), this::open).service(request, response);
  }

  /** Spares us Hadoop, which Iceberg would need for local files. */
  private record S3OrLocalFileIO(S3FileIO s3) implements FileIO {
    private static File local(String path) {
      return new File(path.replaceFirst("^file:", ""));
    }

    @Override
    public InputFile newInputFile(String path) {
      return path.startsWith("s3") ? s3.newInputFile(path) : Files.localInput(local(path));
    }

    @Override
    public OutputFile newOutputFile(String path) {
      return path.startsWith("s3") ? s3.newOutputFile(path) : Files.localOutput(local(path));
    }

    @Override
    public void deleteFile(String path) {
      if (path.startsWith("s3")) {
        s3.deleteFile(path);
      } else {
        local(path).delete();
      }
    }

    @Override
    public Map<String, String> properties() {
      return Map.of();
    }
  }

  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (int i = 2; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RestCatalog(args[1], properties)), "/*");

    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    // Table names may hold an encoded slash or percent sign.
    server.getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.LEGACY);
    server.setHandler(context);
    server.start();
    server.join();
  }
}
