"""Replies of each shape that the metastore gives, encoded by Thrift's own library."""

from collections.abc import Iterator

from hive_metastore import ThriftHiveMetastore as service
from hive_metastore import ttypes as hive
from thrift.Thrift import TApplicationException, TMessageType

from support.thrift_proxy import Message

POINTER = {"table_type": "ICEBERG", "metadata_location": "s3://b/größe/1.json", "uuid": "0-1"}


def seeds() -> Iterator[bytes]:
    storage = hive.StorageDescriptor(
        [hive.FieldSchema("id", "bigint")], "s3://b/t", compressed=False, bucketCols=["id"]
    )
    tables = [
        hive.Table("t", "d", createTime=7, sd=storage, parameters=POINTER, tableType="EXTERNAL"),
        hive.Table("v", "d", parameters={}, tableType="VIRTUAL_VIEW"),
    ]
    for result in [
        service.get_table_req_result(hive.GetTableResult(tables[0])),
        service.get_table_req_result(o2=hive.NoSuchObjectException("d.t table not found")),
        service.get_table_objects_by_name_req_result(hive.GetTablesResult(tables)),
        service.get_all_tables_result(["t", "v"]),
        service.lock_result(hive.LockResponse(2**40, hive.LockState.WAITING)),
        service.unlock_result(),
    ]:
        yield Message("call", 1, b"").answer(result)
    unknown = TApplicationException(TApplicationException.UNKNOWN_METHOD, "Invalid method name")
    yield Message("call", 1, b"").answer(unknown, TMessageType.EXCEPTION)
