"""The tables of test_spark.py. As a script, has Spark write them all and record its own answers."""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

from support.spark import Spark

FORMATS = ["parquet", "orc", "avro"]

# Each column as a function of the row's id. Times lie on both sides of 1970.
MICROS = "(id * 7919 % 401 - 200) * 26000000123457"
PRIMITIVES = {
    "flag": "id % 3 = 0",
    "small": "int(id * 7919 % 2001 - 1000)",
    "big": "(id * 104729 % 1001 - 500) * 9007199254740993",
    "single": "float(element_at(array('NaN', 'Inf', '-Inf', id / 7, -id / 3), int(id % 5) + 1))",
    "dbl": "CASE WHEN id % 23 = 1 THEN double('NaN') ELSE (id - 90) / 7 END",
    "dec9": "cast((id * 31 % 997 - 500) / 8 AS decimal(9, 2))",
    "dec18": "cast((id * 37 % 991 - 500) * 1234567.891 AS decimal(18, 4))",
    "dec38": "cast((id * 41 % 983 - 500) * 12345678901234567890.0123456789 AS decimal(38, 10))",
    "born": "date_from_unix_date(int(id * 7919 % 4001 - 2000))",
    "seen": f"timestamp_micros({MICROS})",
    "wall": f"cast(timestamp_micros({MICROS} div 1000) AS timestamp_ntz)",
    "label": "repeat(element_at(array('a', 'größe ', '雪', '🧊/', ''), int(id % 5) + 1), id % 19)",
    "raw": "unhex(substr(md5(string(id)), 1, int(id % 7) * 2))",
}
NESTED = {
    "point": "named_struct('x', {small}, 'y', {dbl}, 'at', {seen}, 'tag', {label})",
    "ints": "slice(array({small}, NULL, 7), 1, int(id % 4))",
    "labels": "array({label}, 'a \"quoted\", {{braced}} one', 'NULL')",
    "moments": "array({seen})",
    "prices": "array({dec38}, NULL)",
    "matrix": "slice(array(array(id, NULL), NULL, array(), array({big})), 1, int(id % 5))",
    "items": "slice(array(named_struct('n', {dec9}, 'raw', {raw}), NULL), 1, int(id % 3))",
    "counts": "map('k', {small}, string(id), NULL)",
    "by_day": "map(date_from_unix_date(int(id)), array({single}))",
    "deep": "named_struct('m', map(id, named_struct('on', {born}, 'l', array({wall}, NULL))))",
}


def with_nulls(columns):
    """Makes each column NULL in other rows than its neighbours."""
    return {
        name: f"CASE WHEN (id + {number}) % 13 <> 0 THEN {sql} END"
        for number, (name, sql) in enumerate(columns.items())
    }


def rows(start, stop, columns):
    region = "element_at(array('eu', 'us', NULL), int(id % 3) + 1) AS region"
    others = "".join(f", {sql} AS {name}" for name, sql in columns.items())
    return f"SELECT id, {region}{others} FROM range({start}, {stop})"


ALL = with_nulls(PRIMITIVES)
FEW = {name: ALL[name] for name in ("small", "label", "seen")}
DEEP = with_nulls({name: sql.format(**ALL) for name, sql in NESTED.items()})


class Writer:
    """Writes one table, which statements call {t}."""

    def __init__(self, spark, name):
        self.spark = spark
        self.name = f"db.{name}"

    def sql(self, *statements):
        for statement in statements:
            self.spark.sql(statement.replace("{t}", self.name))

    def alter(self, *actions):
        self.sql(*(f"ALTER TABLE {{t}} {action}" for action in actions))

    def create(self, query, version=2, file_format="parquet", partition_by="", properties=None):
        properties = {
            "format-version": version,
            "write.format.default": file_format,
            **{f"write.{op}.mode": "merge-on-read" for op in ("delete", "update", "merge")},
            **(properties or {}),
        }
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        spec = f"PARTITIONED BY ({partition_by})" if partition_by else ""
        self.sql(f"CREATE TABLE {{t}} USING iceberg {spec} TBLPROPERTIES ({listed}) AS {query}")

    def insert(self, query):
        self.sql(f"INSERT INTO {{t}} {query}")

    def merge(self, query):
        self.sql(
            f"MERGE INTO {{t}} t USING ({query}) s ON t.id = s.id"
            " WHEN MATCHED AND s.id % 4 = 0 THEN DELETE"
            " WHEN MATCHED AND s.id % 4 = 1 THEN UPDATE SET label = 'merged'"
            " WHEN NOT MATCHED THEN INSERT *"
        )

    def delete_by_equality(self, keys, query, **options):
        self.spark.delete_by_equality(self.name, keys, query.replace("{t}", self.name), **options)

    def java_table(self):
        return self.spark.java_table(self.name)


# Each case returns the kinds of file that it means to leave, so that none tests less than it says.
DATA, POSITIONS, EQUALITY = 0, 1, 2


def primitives(w, file_format):
    w.create(rows(0, 200, ALL), file_format=file_format)
    return {(DATA, file_format)}


def nested(w, file_format):
    w.create(rows(0, 120, DEEP), file_format=file_format)
    w.sql("DELETE FROM {t} WHERE id % 7 = 3")
    return {(DATA, file_format), (POSITIONS, file_format)}


def uuid_and_fixed(w, file_format):
    w.create(rows(0, 3, {}), file_format=file_format)
    types = w.spark.java.org.apache.iceberg.types.Types
    change = w.java_table().updateSchema().addColumn("uid", types.UUIDType.get())
    change.addColumn("digest", types.FixedType.ofLength(16)).commit()
    uid = "regexp_replace(md5(string(id)), '(.{8})(.{4})(.{4})(.{4})', '$1-$2-$3-$4-')"
    w.insert(rows(3, 60, {"uid": uid, "digest": "unhex(md5(string(-id)))"}))
    return {(DATA, file_format)}


def version_1(w):
    copy_on_write = {f"write.{op}.mode": "copy-on-write" for op in ("delete", "update", "merge")}
    w.create(rows(0, 90, FEW), 1, partition_by="region, bucket(2, id)", properties=copy_on_write)
    w.merge(rows(60, 120, FEW))
    w.alter("DROP PARTITION FIELD region")  # leaves a void transform in its place
    w.insert(rows(120, 150, FEW))
    return {(DATA, "parquet")}


def transforms(w, fields):
    """Without column bounds, only the partition values can prune."""
    no_bounds = {"write.metadata.metrics.default": "none"}
    w.create(rows(0, 30, ALL), partition_by=fields, properties=no_bounds)
    return {(DATA, "parquet")}


def merge_on_read(w, version, file_format):
    granularity = {"write.delete.granularity": "partition"}  # one delete file for many data files
    w.create(rows(0, 150, FEW), version, file_format, "region", granularity)
    w.insert(rows(150, 240, FEW))
    w.sql("DELETE FROM {t} WHERE id % 10 = 7", "UPDATE {t} SET small = -1 WHERE id % 9 = 2")
    w.merge(rows(200, 300, FEW))
    return {(DATA, file_format), (POSITIONS, "puffin" if version == 3 else file_format)}


def many_batches(w, version, file_format):
    """Deletes in a file of many row groups, stripes or blocks, dense enough for every container."""
    small_parts = {
        "write.parquet.row-group-size-bytes": 30000,
        "write.parquet.page-size-bytes": 2000,
        "write.orc.stripe-size-bytes": 30000,
    }
    columns = {"small": ALL["small"]}
    w.create(rows(0, 70000, columns), version, file_format, properties=small_parts)
    w.sql("DELETE FROM {t} WHERE id % 11 <> 0 AND id < 66000 OR id BETWEEN 66500 AND 69000")
    return {(DATA, file_format), (POSITIONS, "puffin" if version == 3 else file_format)}


def equality_deletes(w, file_format):
    w.create(rows(0, 120, ALL), file_format=file_format)
    delete = partial(w.delete_by_equality, file_format=file_format)
    delete("id", "SELECT id FROM range(0, 200, 9)")
    w.insert(rows(108, 150, ALL))  # later rows with deleted keys stay
    delete("label,flag", "SELECT label, flag FROM {t} WHERE id IN (2, 13, 14, 31)")
    typed = "big,dec9,dec38,born,seen,wall"
    delete(typed, f"SELECT {typed} FROM {{t}} WHERE id % 8 = 5")
    return {(DATA, file_format), (EQUALITY, file_format)}


def equality_deletes_by_partition(w):
    w.create(rows(0, 60, FEW))
    w.alter("ADD PARTITION FIELD region")
    w.insert(rows(60, 180, FEW))
    w.delete_by_equality("id", "SELECT id, 'eu' AS region FROM range(0, 180, 2)")
    w.delete_by_equality("id", "SELECT id FROM range(0, 180, 7)", spec_id=0)  # in all partitions
    w.delete_by_equality("id", rows(150, 200, FEW), upsert=True)
    w.delete_by_equality("small", "SELECT small, region FROM {t} WHERE id % 10 = 1")
    w.sql("DELETE FROM {t} WHERE id % 10 = 3")
    return {(DATA, "parquet"), (EQUALITY, "parquet"), (POSITIONS, "parquet")}


def upgrade_with_mixed_formats(w):
    """All formats and all kinds of delete in one table, which goes from v2 to v3."""
    w.create(rows(0, 60, FEW), partition_by="region")
    for start, file_format in [(60, "orc"), (120, "avro")]:
        w.alter(f"SET TBLPROPERTIES ('write.format.default' = '{file_format}')")
        w.insert(rows(start, start + 60, FEW))
    w.sql("DELETE FROM {t} WHERE id % 5 = 0")
    w.alter("SET TBLPROPERTIES ('format-version' = '3', 'write.format.default' = 'parquet')")
    w.sql("UPDATE {t} SET label = 'new' WHERE region = 'eu' AND id % 2 = 0")
    w.delete_by_equality("id", "SELECT id, region FROM {t} WHERE id % 7 = 1", file_format="orc")
    deletes = {(POSITIONS, "avro"), (POSITIONS, "puffin"), (EQUALITY, "orc")}
    return {(DATA, file_format) for file_format in FORMATS} | deletes


def compaction(w):
    """Rewritten files carry their rows' lineage as stored columns."""
    w.create(rows(0, 60, FEW), 3)
    w.insert(rows(60, 120, FEW))
    w.sql("UPDATE {t} SET small = 0 WHERE id % 6 = 0")
    w.sql("CALL system.rewrite_data_files('{t}', options => map('rewrite-all', 'true'))")
    w.insert(rows(120, 150, FEW))
    w.sql("CALL system.rewrite_manifests('{t}')", "DELETE FROM {t} WHERE id % 8 = 1")
    return {(DATA, "parquet"), (POSITIONS, "puffin")}


def schema_evolution(w, file_format):
    before = {name: ALL[name] for name in ("small", "single", "dec9", "label")}
    before |= {name: DEEP[name] for name in ("point", "ints", "items", "counts")}
    w.create(rows(0, 60, before), file_format=file_format, partition_by="truncate(500, small)")
    w.alter(
        "ALTER COLUMN small TYPE bigint",
        "ALTER COLUMN single TYPE double",
        "ALTER COLUMN dec9 TYPE decimal(24, 2)",
        "ALTER COLUMN point.x TYPE bigint",
        "ALTER COLUMN ints.element TYPE bigint",
        "ALTER COLUMN counts.value TYPE bigint",
        "DROP COLUMNS label, point.y",
        "ADD COLUMNS label int, point.y string, items.element.unit string",
        "RENAME COLUMN region TO area",
        "RENAME COLUMN items.element.n TO amount",
        "ALTER COLUMN point.tag FIRST",
        "ALTER COLUMN dec9 FIRST",
    )
    w.insert(
        "(id, area, small, dec9, label, point, items) SELECT id, 'new', id * 10000000000, 1e20, id,"
        " named_struct('tag', 't', 'x', id, 'at', NULL, 'y', 'why'),"
        " array(named_struct('amount', 1.5, 'raw', NULL, 'unit', 'kg')) FROM range(60, 70)"
    )
    return {(DATA, file_format)}


def partition_evolution(w):
    w.create(rows(0, 20, FEW), partition_by="years(seen)")
    w.alter("REPLACE PARTITION FIELD seen_year WITH months(seen)", "ADD PARTITION FIELD region")
    w.insert(rows(20, 40, FEW))
    w.alter("DROP PARTITION FIELD months(seen)", "ADD PARTITION FIELD bucket(3, label)")
    w.insert(rows(40, 80, FEW))
    w.sql("DELETE FROM {t} WHERE id % 6 = 0")
    return {(DATA, "parquet"), (POSITIONS, "parquet")}


def defaults(w):
    w.create(rows(0, 20, {}), 3)
    iceberg = w.spark.java.org.apache.iceberg
    change = w.java_table().updateSchema()
    for name, kind, value in [
        ("priority", "int", 5),
        ("status", "string", "größe"),
        ("active", "boolean", False),
        ("ratio", "double", 0.25),
        ("since", "date", "1969-12-31"),
        ("until", "timestamptz", "2031-02-03T04:05:06.000007+00:00"),
    ]:
        kind = iceberg.types.Types.fromPrimitiveString(kind)
        change.addColumn(name, kind, None, iceberg.expressions.Expressions.lit(value).to(kind))
    change.commit()
    w.insert("VALUES (20, 'eu', NULL, NULL, true, 1, DATE '2020-01-01', NULL)")
    return {(DATA, "parquet")}


def one_of(documents):
    choice = f"int(id % {len(documents)}) + 1"
    return f"parse_json(element_at(array({', '.join(documents)}), {choice}))"


def variant(w):
    documents = [
        "to_json(named_struct('n', id, 'price', id + 0.25, 'tags', array('a', string(id))))",
        "to_json(named_struct('n', id * 100000000000, 'inner', named_struct('ok', true)))",
        "to_json(named_struct('n', 'not a number', 'long', repeat('größe', 30)))",
        "to_json(named_struct('n', id, 'price', 12345678901234567890.12))",
        """'{"n": null, "empty": {}, "none": []}'""",
        "string(id)",
        """'[1, "two", [3.5], null]'""",
        "'null'",
        "NULL",
    ]
    w.create(rows(0, 90, {"doc": one_of(documents)}), 3)
    return {(DATA, "parquet")}


def variant_shredded(w):
    """The first rows decide the shredded columns. Later ones also have what does not fit them."""
    usual = "to_json(named_struct('n', id, 'tags', array('a', string(id)), 'in', map('ok', true)))"
    unusual = [
        """'{"n": "text", "tags": [1, null], "in": 2.5, "more": {}}'""",
        "'{}'",
        "'7'",
        "NULL",
    ]
    document = f"CASE WHEN id < 120 THEN parse_json({usual}) ELSE {one_of([usual, *unusual])} END"
    properties = {
        "write.parquet.shred-variants": "true",
        "read.parquet.vectorization.enabled": "false",  # only Spark's row reader can unshred
    }
    w.create(rows(0, 160, {"doc": document}), 3, properties=properties)
    (file,) = Path(w.java_table().location()).glob("data/*.parquet")
    assert b"typed_value" in file.read_bytes(), "Spark did not shred"
    return {(DATA, "parquet")}


def branches_and_tags(w):
    w.create(rows(0, 30, FEW))
    w.alter("CREATE TAG first", "CREATE BRANCH audit")
    w.sql(f"INSERT INTO {{t}}.branch_audit {rows(30, 60, FEW)}")
    w.sql("DELETE FROM {t}.branch_audit WHERE id % 2 = 0")
    w.insert(rows(100, 130, FEW))
    kept = w.java_table().currentSnapshot().snapshotId()
    w.insert(rows(130, 160, FEW))
    w.sql(f"CALL system.rollback_to_snapshot('{{t}}', {kept})")
    return {(DATA, "parquet")}


def applied(transform, columns):
    return ", ".join(transform.format(column) for column in columns.split())


SPECS = {
    "identity": applied("{}", "flag small big single dbl dec9 dec38 born seen wall raw region"),
    "bucket": applied("bucket(7, {})", "small big dec9 dec38 born seen wall label raw"),
    "truncate": applied("truncate(3, {})", "small big dec9 dec38 label raw"),
    "year": applied("years({})", "born seen wall"),
    "month": applied("months({})", "born seen wall"),
    "day": applied("days({})", "born seen wall"),
    "hour": applied("hours({})", "seen wall"),
}

CASES = {
    **{
        f"{case.__name__}_{file_format}": partial(case, file_format=file_format)
        for case in (primitives, nested, uuid_and_fixed, equality_deletes, schema_evolution)
        for file_format in FORMATS
    },
    **{
        f"{case.__name__}_v{version}_{file_format}": partial(
            case, version=version, file_format=file_format
        )
        for case in (merge_on_read, many_batches)
        for version in (2, 3)
        for file_format in FORMATS
    },
    **{f"transform_{name}": partial(transforms, fields=spec) for name, spec in SPECS.items()},
    **{
        case.__name__: case
        for case in (
            version_1,
            equality_deletes_by_partition,
            upgrade_with_mixed_formats,
            compaction,
            partition_evolution,
            defaults,
            variant,
            variant_shredded,
            branches_and_tags,
        )
    },
}


def plain(value):
    """A value of Spark's as one that can be unpickled without pyspark."""
    if hasattr(value, "toJson"):
        return value.toJson()
    if hasattr(value, "asDict"):
        value = value.asDict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def collect(frame):
    return [tuple(map(plain, row)) for row in frame.collect()]


def filters_for(spark, name):
    """Pairs of one condition in Spark's SQL and in PostgreSQL's, on values that the table has."""
    types = spark.session.table(name).dtypes
    types = [(c, kind) for c, kind in types if "<" not in kind and kind != "variant"]
    texts = (f"{'hex' if kind == 'binary' else 'string'}({column})" for column, kind in types)
    sample = collect(spark.sql(f"SELECT {', '.join(texts)} FROM {name} ORDER BY id LIMIT 300"))
    for number, (column, kind) in enumerate(types):
        values = [row[number] for row in sample if row[number] is not None]
        values = [values[len(values) * part // 4] for part in (1, 2, 3)]
        if kind == "binary":
            sparks, ours = [f"X'{v}'" for v in values], [f"'\\x{v}'" for v in values]
        else:
            sparks, ours = [f"cast('{v}' AS {kind})" for v in values], [f"'{v}'" for v in values]
        for condition in [
            "{c} = {0}",
            "{c} <> {1}",
            "{c} < {1}",
            "{c} <= {0}",
            "{c} > {2}",
            "{c} >= {1}",
            "{c} IN ({1}, {2})",
            "{c} IS NULL",
            "NOT ({c} BETWEEN {0} AND {2}) OR id = 5",
        ]:
            yield condition.format(*sparks, c=column), condition.format(*ours, c=column)


def answers(spark, name):
    """What Spark reads. Conditions are selected, so that its own pruning has no part in them."""
    table = spark.java_table(name)
    filters = list(filters_for(spark, name))
    lineage = table.operations().current().formatVersion() == 3
    extra = ["_file", "_pos", *(["_row_id", "_last_updated_sequence_number"] if lineage else [])]
    verdicts = f"array({', '.join(condition for condition, _ in filters)})"
    current = collect(spark.sql(f"SELECT *, {verdicts} FROM {name}"))
    snapshots = collect(
        spark.sql(f"SELECT snapshot_id, parent_id, operation FROM {name}.snapshots")
    )
    schema_id = table.schema().schemaId()
    past = [
        snapshot
        for snapshot, *_ in snapshots
        if table.snapshot(snapshot).schemaId() == schema_id
        and snapshot != table.currentSnapshot().snapshotId()
    ]
    files = "content, lower(file_format), file_path, record_count, spec_id, equality_ids"
    return {
        "location": table.location(),
        "schema": json.loads(spark.session.table(name).schema.json()),
        "rows": [row[:-1] for row in current],
        "filters": {
            condition: [index for index, row in enumerate(current) if row[-1][number]]
            for number, (_, condition) in enumerate(filters)
        },
        "metadata_columns": extra,
        "metadata_rows": collect(spark.sql(f"SELECT id, {', '.join(extra)} FROM {name}")),
        "snapshots": snapshots,
        "past": {s: collect(spark.sql(f"SELECT * FROM {name} VERSION AS OF {s}")) for s in past},
        "refs": {ref: target.snapshotId() for ref, target in table.refs().items()},
        "files": collect(spark.sql(f"SELECT {files} FROM {name}.files")),
    }


def main(folder, *names):
    # The tables are tiny, so compiling each query would cost more than it saves.
    interpreted = {
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    spark = Spark(Path(folder), interpreted)
    for name in names or CASES:
        writer = Writer(spark, name)
        kinds = CASES[name](writer)
        found = answers(spark, writer.name)
        assert {file[:2] for file in found["files"]} == kinds, (name, found["files"])
        Path(folder, f"{name}.pickle").write_bytes(pickle.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
