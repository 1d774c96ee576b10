// Commits equality deletes through Iceberg's Java API, since Spark SQL never writes them.

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.EqualityDeleteWriter;
import org.apache.iceberg.encryption.EncryptedFiles;
import org.apache.iceberg.encryption.EncryptedOutputFile;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.types.Types;

public class EqualityDeletes {
  /**
   * Deletes from a table the keys of all rows of another, whose columns are matched by name.
   *
   * <p>The delete files are partitioned by the given spec. An upsert also adds the rows, in the
   * same commit, as Flink does.
   */
  public static void commit(
      Table table, Table rows, String keyNames, String formatName, int specId, boolean upsert)
      throws IOException {
    Schema keys = table.schema().select(keyNames.split(","));
    FileFormat format = FileFormat.fromString(formatName);
    PartitionSpec spec = table.specs().get(specId);
    GenericFileWriterFactory factory =
        new GenericFileWriterFactory.Builder(table)
            .dataFileFormat(format)
            .deleteFileFormat(format)
            .equalityFieldIds(keys.columns().stream().mapToInt(Types.NestedField::fieldId).toArray())
            .equalityDeleteRowSchema(keys)
            .build();

    Map<PartitionKey, EqualityDeleteWriter<Record>> deletes = new HashMap<>();
    Map<PartitionKey, DataWriter<Record>> data = new HashMap<>();
    InternalRecordWrapper internal = new InternalRecordWrapper(table.schema().asStruct());
    PartitionKey template = new PartitionKey(spec, table.schema());
    try (CloseableIterable<Record> records = IcebergGenerics.read(rows).build()) {
      for (Record record : records) {
        Record row = project(record, table.schema());
        PartitionKey partition = template.copy();
        partition.partition(internal.wrap(row));
        PartitionKey tuple = spec.isUnpartitioned() ? null : partition;
        deletes
            .computeIfAbsent(
                partition, p -> factory.newEqualityDeleteWriter(newFile(table, format), spec, tuple))
            .write(project(record, keys));
        if (upsert) {
          data.computeIfAbsent(
                  partition, p -> factory.newDataWriter(newFile(table, format), spec, tuple))
              .write(row);
        }
      }
    }

    RowDelta delta = table.newRowDelta();
    for (EqualityDeleteWriter<Record> writer : deletes.values()) {
      writer.close();
      delta.addDeletes(writer.toDeleteFile());
    }
    for (DataWriter<Record> writer : data.values()) {
      writer.close();
      delta.addRows(writer.toDataFile());
    }
    delta.commit();
  }

  private static Record project(Record record, Schema schema) {
    Record result = GenericRecord.create(schema);
    schema.columns().forEach(field -> result.setField(field.name(), record.getField(field.name())));
    return result;
  }

  private static EncryptedOutputFile newFile(Table table, FileFormat format) {
    String name = format.addExtension(UUID.randomUUID().toString());
    return EncryptedFiles.plainAsEncryptedOutput(
        table.io().newOutputFile(table.locationProvider().newDataLocation(name)));
  }
}
