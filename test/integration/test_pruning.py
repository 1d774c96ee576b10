"""Manifests and files are pruned through every transform, and no answer changes by it."""

import datetime as dt
import itertools
import math
import struct
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from support.table_files import TableFiles
from support.warehouse import append

NO_METRICS = {"write.metadata.metrics.default": "none"}
INT_MIN, INT_MAX, LONG_MIN, LONG_MAX = -(2**31), 2**31 - 1, -(2**63), 2**63 - 1
NAMES = (f"t{number}" for number in itertools.count())
at = dt.datetime.fromisoformat
day = dt.date.fromisoformat


class Subject:
    """A table of an `id` and a `v`, and a heap copy that gives the right answers."""

    def __init__(self, db, warehouse):
        self.db, self.warehouse = db, warehouse
        self.name = f"pruning.{next(NAMES)}"

    def write(self, kind, values, partition_by=(), properties=None):
        rows = pa.table({"id": pa.array(range(len(values)), "int32"), "v": pa.array(values, kind)})
        self.table = self.warehouse.create_table(self.name, rows, partition_by, properties)
        self.files = TableFiles(self.table)

    def file_per_row(self, kind, values):
        self.write(kind, values, ["id"])

    def forge(self, kind, transform, partitions, partition_type="int", iceberg_type=None):
        """A file for each of `partitions`' keys, in the partition that it maps to."""
        self.file_per_row(kind, list(partitions))
        with self.files.edit_metadata() as metadata:
            metadata["partition-specs"][-1]["fields"][0].update(
                {"source-id": 2, "transform": transform, "name": "p"}
            )
            if iceberg_type:
                metadata["schemas"][0]["fields"][1]["type"] = iceberg_type
        stored = list(partitions.values())
        for manifest in self.files.edit_manifests():
            manifest.field("data_file", "partition", "id")["type"] = ["null", partition_type]
            for file in manifest.files:
                file["partition"]["id"] = stored[file["partition"]["id"]]
        self.files.drop_metrics()
        self.files.drop_summaries()

    def attach(self):
        self.db.create_foreign_table(self.name)
        self.db.execute(f"CREATE TABLE {self.name}_heap AS SELECT * FROM {self.name}")

    def scan(self, condition):
        query = f"SELECT id FROM {{}} WHERE {condition} ORDER BY id"
        expected = self.db.column(query.replace("{}", f"{self.name}_heap", 1))
        assert self.db.column(query.replace("{}", self.name, 1)) == expected, condition
        (node,) = self.db.scans(query.replace("{}", self.name, 1))
        return node

    def expect(self, files_read):
        """Checks each condition's rows, and how many files are left to read for it."""
        self.attach()
        assert {
            condition: files_left(self.scan(condition)) for condition in files_read
        } == files_read


def files_left(node):
    return node["Files"] - node["Files Pruned by Partition"] - node["Files Pruned by Metrics"]


@pytest.fixture(scope="module")
def attached_db(module_db, module_warehouse):
    module_warehouse.attach(module_db, metadata_views="none")
    return module_db


@pytest.fixture
def subject(attached_db, module_warehouse):
    return Subject(attached_db, module_warehouse)


TIMES = [
    at("2024-12-31 23:59:59.999999"),
    at("2025-01-01 00:00"),
    at("2025-01-31 23:59:59.999999"),
    at("2025-02-01 00:00"),
    at("2025-02-01 01:00"),
    None,
]

TRANSFORMS = {
    "identity of int": (
        "int32",
        "v",
        [-1, 0, 1, 2, None],
        {
            "v = 0": 1,
            "v < 1": 2,
            "v >= 1": 2,
            "v <> 1": 3,
            "v IN (0, 2, 7)": 2,
            "v NOT IN (0, 2)": 2,
            "v IS NULL": 1,
            "v IS NOT NULL": 4,
            "v = 0 OR v IS NULL": 2,
            "v = 0 OR id = 3": 5,
            "v = 0 AND id = 3": 1,
        },
    ),
    "identity of boolean": ("bool", "v", [True, False, None], {"v": 1, "NOT v": 1}),
    "identity of string": (
        "string",
        "v",
        ["", "apple", "apricot", "pear"],
        {"v = ''": 1, "v LIKE 'ap%'": 2, "v > 'apple' COLLATE \"C\"": 2},
    ),
    "bucket of long": (
        "int64",
        "bucket[4](v)",
        [*range(40), None],
        {"v = 7": 1, "v IN (34, 34)": 1, "v < 7": 4, "v <> 7": 4, "v IS NULL": 1},
    ),
    "truncate of int": (
        "int32",
        "truncate[10](v)",
        [-11, -10, -1, 0, 9, 10, 25],
        {"v = -1": 1, "v < 0": 2, "v <= 0": 3, "v > 9": 2, "v >= 9": 3, "v IN (-11, 5)": 2},
    ),
    "truncate of decimal": (
        pa.decimal128(9, 2),
        "truncate[50](v)",
        [Decimal(text) for text in ("-0.01", "10.49", "10.50", "10.65", "11.00")],
        {"v = 10.65": 1, "v < 10.50": 2, "v > 10.99": 1, "v <= -0.01": 1},
    ),
    "truncate of string": (
        "string",
        "truncate[3](v)",
        ["ic", "ice", "iceberg", "icy", "größer", "grün"],
        {
            "v = 'iceberg'": 1,
            "v = 'größer'": 1,
            "v LIKE 'ic%'": 3,
            "v LIKE 'iceb%'": 1,
            "v LIKE 'grö%'": 1,
            "v > 'iceb' COLLATE \"C\"": 2,
            "v < 'iceb' COLLATE \"C\"": 4,
            "v <> 'ice'": 5,
        },
    ),
    "truncate of binary": (
        "binary",
        "truncate[2](v)",
        [b"\x01\x02\x03", b"\x01\x03", b"\xff"],
        {r"v = '\x010203'": 1, r"v >= '\x010300'": 2},
    ),
    "year": (
        pa.timestamp("us"),
        "year(v)",
        TIMES,
        {"v < '2025-01-01'": 1, "v <= '2025-01-01'": 2, "v >= '2025-01-01'": 1},
    ),
    "month": (
        pa.timestamp("us"),
        "month(v)",
        TIMES,
        {
            "v < '2025-02-01'": 2,
            "v <= '2025-02-01'": 3,
            "v < '2025-01-15'": 2,
            "v > '2025-01-31 23:59:59.999999'": 1,
            "v >= '2025-01-31 23:59:59.999999'": 2,
            "v IN ('2024-12-05', '2025-02-01')": 2,
            "v IS NULL": 1,
        },
    ),
    "day": (
        pa.timestamp("us", "UTC"),
        "day(v)",
        TIMES,
        {"v = '2025-02-01 02:00+01'": 1, "v < '2025-01-31 19:00-05'": 3, "v > 'infinity'": 0},
    ),
    "hour": (
        pa.timestamp("us"),
        "hour(v)",
        TIMES,
        {"v >= '2025-02-01 00:30'": 2, "v < '2025-02-01 01:00'": 4, "v = '2025-01-01'": 1},
    ),
    "month of date": (
        "date32",
        "month(v)",
        [day("1969-10-31"), day("1970-01-01"), day("2024-02-29"), day("2024-03-01")],
        {
            "v = '2024-02-29'": 1,
            "v > '2024-02-29'": 1,
            "v = '1969-10-31'": 1,
            "v < '1969-11-01'": 1,
        },
    ),
    "day of date": (
        "date32",
        "day(v)",
        [day("1969-12-30"), day("1969-12-31"), day("1970-01-01")],
        {"v = '1969-12-31'": 1, "v < '1969-12-31'": 1},
    ),
}


@pytest.mark.parametrize("case", TRANSFORMS)
def test_transform(subject, case):
    kind, field, values, files_read = TRANSFORMS[case]
    subject.write(kind, values, [field], NO_METRICS)
    subject.expect(files_read)


MOMENT = 1510871468  # 2017-11-16T22:31:08
SPEC_HASHES = [
    ("int", "int32", 34, "34", 2017239379),
    ("long", "int64", 34, "34", 2017239379),
    ("decimal(9,2)", pa.decimal128(9, 2), Decimal("14.20"), "14.20", -500754589),
    ("date", "date32", day("2017-11-16"), "2017-11-16", -653330422),
    ("time", pa.time64("us"), dt.time(22, 31, 8), "22:31:08", -662762989),
    ("timestamp", "int64", MOMENT * 10**6, "2017-11-16 22:31:08", -2047944441),
    ("timestamptz", "int64", MOMENT * 10**6 + 1, "2017-11-16 14:31:08.000001-08", -1207196810),
    ("string", "string", "iceberg", "iceberg", 1210000089),
    (
        "uuid",
        pa.binary(16),
        uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7").bytes,
        "f79c3e09-677c-4bbd-a479-3f349cb785e7",
        1488055340,
    ),
    ("fixed[4]", pa.binary(4), bytes(range(4)), r"\x00010203", -188683207),
    ("binary", "binary", bytes(range(4)), r"\x00010203", -188683207),
]


@pytest.mark.parametrize("case", SPEC_HASHES, ids=lambda case: case[0])
def test_hashes_of_the_specification(subject, case):
    """With this many buckets, a file is found only if all 31 bits of the hash are right."""
    iceberg_type, kind, value, text, hashed = case
    partitions = {value: hashed & INT_MAX, None: (hashed & INT_MAX) ^ 1}
    subject.forge(kind, f"bucket[{INT_MAX}]", partitions, iceberg_type=iceberg_type)
    subject.expect({f"v = '{text}'": 1})


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("string", ["", "a", "ab", "abc", "abcd", "abcde", "größe", "🧊"]),
        ("int64", [0, -1, LONG_MIN, LONG_MAX]),
        (pa.decimal128(38, 0), [Decimal(n) for n in (0, -1, 127, 128, -128, -129, 10**38 - 1)]),
    ],
    ids=["string", "long", "decimal"],
)
def test_buckets_agree_with_pyiceberg(subject, kind, values):
    subject.write(kind, values, ["bucket[100000](v)"], NO_METRICS)
    subject.expect({f"v = '{value}'": 1 for value in values})


def test_nanoseconds(subject):
    hour = 3600 * 10**9
    partitions = {hour - 1: 0, hour: 1, hour + 999: 1, 5 * hour: 5}
    subject.forge("int64", "hour", partitions, iceberg_type="timestamp_ns")
    subject.expect({"v < '1970-01-01 01:00'": 1, "v = '1970-01-01 01:00'": 2})


def test_times_before_1970_as_java_stored_them(subject):
    partitions = {
        at("1969-06-10 12:00"): -205,  # as specified
        at("1969-12-31 12:00"): 0,  # rounded towards zero
        at("1969-12-20 12:00"): -11,  # likewise
        at("1969-12-01 00:00:00.999999"): -32,  # one too low
        at("1970-03-01 00:00"): 59,
    }
    subject.forge(pa.timestamp("us"), "day", partitions)
    subject.expect(
        {
            **{f"v = '{time}'": 1 for time in partitions},
            "v < '1970-01-01'": 4,
            "v <= '1969-12-20 12:00'": 3,
            "v >= '1969-12-01'": 4,
        }
    )


@pytest.mark.parametrize(
    ("kind", "iceberg_type", "least", "wrapped"),
    [
        ("int32", "int", INT_MIN, INT_MAX - 1),
        ("int32", "long", INT_MIN, INT_MAX - 1),
        ("int64", "long", LONG_MIN, LONG_MAX - 1),
    ],
    ids=["int", "promoted", "long"],
)
def test_truncate_that_wrapped_around(subject, kind, iceberg_type, least, wrapped):
    partitions = {least: wrapped, least + 8: least + 8, 5: 0, -least - 1: -least - 8}
    stored_type = "int" if kind == "int32" else "long"
    subject.forge(kind, "truncate[10]", partitions, stored_type, iceberg_type)
    subject.attach()
    for operator, constant in itertools.product(("<", "<=", "=", ">=", ">"), partitions):
        subject.scan(f"v {operator} '{constant}'")
    assert files_left(subject.scan("v < 0")) == 2
    assert files_left(subject.scan("v = 5")) == 1


def test_hours_that_wrapped_around(subject):
    hour = 3600 * 10**6
    subject.forge("int64", "hour", {hour: 1, hour * 2**31: INT_MIN}, iceberg_type="timestamp")
    subject.expect({"v > '2000-01-01'": 1, "v > '246000-01-01'": 1, "v < '247000-01-01'": 2})


@pytest.mark.parametrize("stored_type", ["int", {"type": "int", "logicalType": "date"}], ids=str)
def test_days_as_int_or_date(subject, stored_type):
    subject.forge(
        pa.timestamp("us"), "day", {at("1970-01-02"): 1, at("1970-01-03"): 2}, stored_type
    )
    subject.expect({"v = '1970-01-02'": 1})
    days = f"SELECT partition->>'p' FROM iceberg_files('{subject.name}') ORDER BY 1"
    assert subject.db.column(days) == ["1970-01-02", "1970-01-03"]


@pytest.mark.parametrize("transform", ["void", "zorder", "bucket[0]", "hour"])
def test_transforms_that_tell_nothing(subject, transform):
    subject.forge("int32", transform, {1: None, 2: None})
    subject.expect({"v = 1": 2, "v IS NOT NULL": 2})


def test_manifests_are_pruned_by_their_summaries(subject):
    subject.write("int32", [1, 2], ["v"])
    append(subject.table, {"id": [2, 3], "v": [5, 6]})
    append(subject.table, {"id": [4, 5], "v": [9, None]})
    subject.attach()
    pruned = {"v = 5": 2, "v = 3": 3, "v > 1": 0, "v > 2": 1, "v IS NULL": 2}
    assert {c: subject.scan(c)["Manifests Pruned"] for c in pruned} == pruned


@pytest.mark.parametrize(
    "change",
    [
        {"lower_bound": None, "upper_bound": None},
        {"lower_bound": struct.pack("<i", 9), "upper_bound": struct.pack("<i", 0)},
        {"lower_bound": b"", "upper_bound": b"\x01"},
    ],
    ids=["absent", "inverted", "malformed"],
)
def test_summaries_that_prove_nothing(subject, change):
    subject.write("int32", [1, 2], ["v"], NO_METRICS)
    with subject.files.edit_list() as listing:
        listing.records[0]["partitions"][0].update(change)
    subject.expect({"v = 1": 1, "v > 1": 1, "v < 2": 1, "v IS NOT NULL": 2})


def test_each_spec_prunes_its_own_files(subject):
    subject.write("int32", [1, 2], properties=NO_METRICS)
    with subject.table.update_spec() as spec:
        spec.add_identity("v")
    append(subject.table, {"id": [2, 3], "v": [1, 2]})
    with subject.table.update_spec() as spec:
        spec.remove_field("v").add_identity("id")
    append(subject.table, {"id": [4, 5], "v": [1, 2]})
    subject.expect({"v = 1": 4, "id = 4": 4, "v = 1 AND id = 4": 3})


def test_files_are_pruned_by_their_metrics(subject):
    subject.file_per_row("int64", [1, 2, 3, None])
    subject.expect(
        {"v = 2": 1, "v < 3": 2, "v <> 2": 2, "v IN (0, 3)": 1, "v IS NULL": 1, "v IS NOT NULL": 3}
    )
    assert subject.scan("v = 2")["Files Pruned by Metrics"] == 3


def test_alternatives(subject):
    subject.file_per_row("int64", [10, 20, 30, 40, None])
    subject.expect(
        {
            "v < 20 OR v > 30": 2,
            "v IN (10, 40)": 2,
            "(v = 10 OR v IS NULL OR v = 30) AND (id = 4 OR id < 1)": 2,
            "(v > 10 AND id < 2) OR (v = 40 AND id = 0)": 1,
        }
    )


def test_absent_metrics_prove_nothing(subject):
    subject.file_per_row("int64", [1, 2, None])
    subject.files.drop_metrics()
    subject.expect({"v = 2": 3, "v IS NULL": 3, "v IS NOT NULL": 3})


def test_inverted_bounds_prove_nothing(subject):
    subject.write("int64", [1, 5, 9])
    for manifest in subject.files.edit_manifests():
        (file,) = manifest.files
        file["lower_bounds"], file["upper_bounds"] = file["upper_bounds"], file["lower_bounds"]
    subject.expect({"v = 5": 1, "v < 2": 1, "v > 8": 1})


def test_nan_lies_above_the_bounds(subject):
    subject.write("float64", [1.0, math.nan])
    subject.expect({"v > 100": 1, "v = 'NaN'": 1, "v <> 1": 1, "v < 0": 0})


def test_counts_of_nans_prune(subject):
    subject.file_per_row("float64", [1.0, math.nan])
    for manifest in subject.files.edit_manifests():
        for file in manifest.files:
            file["nan_value_counts"] = [{"key": 2, "value": file["partition"]["id"]}]
    subject.expect({"v > 100": 1, "v = 'NaN'": 1, "v < 100": 1})


def test_truncated_string_bounds(subject):
    stem = "a" * 16
    subject.file_per_row("string", [stem + "x", stem + "y", "b"])
    subject.expect(
        {f"v = '{stem}x'": 2, f"v LIKE '{stem}y%'": 2, f"v <> '{stem}'": 3, "v = 'b'": 1}
    )


def test_decimal_and_uuid_bounds_are_big_endian(subject):
    subject.file_per_row(pa.decimal128(38, 0), [Decimal(n) for n in (-256, 1, 256, 10**30)])
    subject.expect({"v = 256": 1, "v < 1": 1, "v > 256": 1})
    other = Subject(subject.db, subject.warehouse)
    other.file_per_row(pa.binary(16), [uuid.UUID(int=n).bytes for n in (1, 2**120, 2**127)])
    with other.files.edit_metadata() as metadata:
        metadata["schemas"][0]["fields"][1]["type"] = "uuid"
    other.expect({f"v = '{uuid.UUID(int=1)}'": 1, f"v > '{uuid.UUID(int=2**120)}'": 1})


PROMOTIONS = [
    ("int32", "long", [-5, 7], {"v = -5": 1, "v > 0": 1, "v < 5000000000": 2, "v > 5000000000": 0}),
    ("float32", "double", [-0.5, 2.5], {"v = 2.5": 1, "v < 0": 1}),
    (pa.decimal128(5, 1), "decimal(30,1)", [Decimal("-0.5"), Decimal("9.5")], {"v = 9.5": 1}),
    ("date32", "timestamp", [day("2024-01-01"), day("2024-01-02")], {"v > '2024-01-01 01:00'": 1}),
]


@pytest.mark.parametrize("by", ["metrics", "partition"])
@pytest.mark.parametrize("case", PROMOTIONS, ids=lambda case: case[1])
def test_old_widths_after_a_promotion(subject, case, by):
    kind, promoted, values, files_read = case
    subject.write(kind, values, ["v" if by == "partition" else "id"])
    if by == "partition":
        subject.files.drop_metrics()
    with subject.files.edit_metadata() as metadata:
        metadata["schemas"][0]["fields"][1]["type"] = promoted
    subject.expect(files_read)
