// Serves a real Hive Metastore from an in-memory Derby database, on loopback only.
//
// Hive's own launcher listens on every address. The second port demands SASL, as a metastore with
// Kerberos does.
//
// Arguments: the port, the SASL port, the warehouse's folder.

import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TSetIpAddressProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.TProcessor;
import org.apache.thrift.server.TServer;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TSaslServerTransport;
import org.apache.thrift.transport.TServerSocket;
import org.apache.thrift.transport.TTransportFactory;

public class Metastore {
  static TServer server(String port, TProcessor processor, TTransportFactory transport)
      throws Exception {
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(port)));
    return new TThreadPoolServer(
        new TThreadPoolServer.Args(socket).processor(processor).transportFactory(transport));
  }

  public static void main(String[] arguments) throws Exception {
    // Each HiveConf that Hive makes for itself reads these.
    Map.of(
            "javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true",
            "datanucleus.schema.autoCreateAll", "true",
            "datanucleus.connectionPoolingType", "dbcp",
            "hive.metastore.schema.verification", "false",
            "hive.metastore.warehouse.dir", "file:" + arguments[2],
            "hive.metastore.disallow.incompatible.col.type.changes", "false",
            "hive.stats.autogather", "false")
        .forEach(System::setProperty);
    HiveConf conf = new HiveConf();
    conf.set("fs.permissions.umask-mode", "000");
    TxnDbUtil.prepDb(conf);
    var handler = new HiveMetaStore.HMSHandler("test", conf, false);
    var processor = new TSetIpAddressProcessor<>(RetryingHMSHandler.getProxy(conf, handler, false));

    var sasl = new TSaslServerTransport.Factory("GSSAPI", "hive", "localhost", Map.of(), null);
    new Thread(server(arguments[1], processor, sasl)::serve).start();
    server(arguments[0], processor, new TTransportFactory()).serve();
  }
}
