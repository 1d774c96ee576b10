"""One of each reply of a REST catalog and of Glue, and refusals in each service's form."""

import json
from collections.abc import Iterator

KEYS = {"s3.access-key-id": "a", "s3.session-token-expires-at-ms": 1_700_000_000_000}
AZURE = {"adls.sas-token.a.example": "?sv=1&se=2030-01-02T03%3A04%3A05Z&sig=x"}
GOOGLE = {"gcs.oauth2.token": "t", "gcs.oauth2.token-expires-at": "1700000000000"}
GLUE_TABLE = {
    "Name": "orders",
    "TableType": "EXTERNAL_TABLE",
    "VersionId": "3",
    "CreateTime": 1.7e9,
    "StorageDescriptor": {"Location": "s3://b/t", "Columns": [{"Name": "id", "Type": "int"}]},
    "Parameters": {"table_type": "ICEBERG", "metadata_location": "s3://b/t/1.json", "é": "\n"},
}
OTHER_TABLES = [
    {"Name": "view", "TableType": "VIRTUAL_VIEW"},
    {"Name": "link", "TargetTable": {"Name": "orders"}},
    {"Name": "delta", "Parameters": {"table_type": "delta"}},
]
REPLIES = [
    {
        "defaults": {"prefix": "/main|é%7C/", "namespace-separator": "%2E", **KEYS},
        "overrides": {"uri": "https://other.example:443/x/", "scan-planning-mode": "server"},
    },
    {
        "metadata-location": "s3://b/t/1.json",
        "metadata": {"table-uuid": "u", "snapshots": [{"a": '"]}'}]},
        "config": {"scan-planning-mode": "client", "s3.remote-signing-enabled": True, **KEYS},
        "storage-credentials": [
            {"prefix": "abfss://c@a.example/t", "config": AZURE},
            {"prefix": "wasbs://c@a.example/t", "config": {"adls.sas-token": "se=2030-01-02"}},
            {"prefix": "gs://b", "config": GOOGLE},
        ],
        "remote-signing-config": {"properties": {"a": "b"}, "headers": {"X-A": ["1"]}},
    },
    {"uri": "https://b.example/k", "headers": {"Authorization": ["a", "b"], "X-Amz-Date": "1"}},
    {"identifiers": [{"namespace": ["a"], "name": "t"}], "next-page-token": "n"},
    {"namespaces": [["a"], ["a", "b"], ["c", "d", "e"]], "next-page-token": None},
    {"error": {"message": "Multipart namespaces", "type": "NoSuchNamespaceException"}},
    {"__type": "com.amazon#ThrottlingException", "Message": "Rate exceeded"},
    {"error_code": "NOT_FOUND", "message": "No route to /namespaces"},
    {"Table": GLUE_TABLE},
    {"TableList": [GLUE_TABLE, *OTHER_TABLES], "NextToken": "n"},
    {"DatabaseList": [{"Name": "sales"}]},
]


def seeds() -> Iterator[bytes]:
    for reply in REPLIES:
        yield json.dumps(reply, ensure_ascii=False).encode()
