"""Damaged files give rows or a clean error, and nothing that a sanitizer objects to.

DAMAGE_ROUNDS in the environment multiplies the number of files that are tried.
"""

import os
import random

import pyarrow.parquet as pq
import pytest

from arrow_oracle import assert_table, printed_table
from parquet_samples import ALL_ENCODINGS, NESTED, PRIMITIVES, encoding_options, sample_table
from support.unit import dump_files

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", "1"))

# Corrupt, unsupported, over a limit, out of range, not UTF-8; never an internal error.
CLEAN = {"XX001", "0A000", "54000", "22003", "22021", "22P05"}

KINDS = ["boolean", "int32", "int64", "float64", "binary", "fixed", "decimal19", "timestamp_ms"]
TYPES = {name: PRIMITIVES[name] for name in KINDS} | {n: NESTED[n] for n in ("cube", "deep")}


def damaged(rng, content, start, end):
    result = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = rng.randrange(start, end - 10)
        patch = rng.choice(
            [
                bytes([result[at] ^ 1 << rng.randrange(8)]),
                bytes([(result[at] + rng.choice([-2, -1, 1, 2])) % 256]),
                rng.randbytes(rng.randint(1, 4)),
                bytes(rng.randint(1, 4)),
                b"\xfe" + b"\xff" * rng.choice([1, 3, 8]) + rng.choice([b"\x01", b"\x0f"]),
            ]
        )
        result[at : at + len(patch)] = patch
    return result


def write_all(folder, contents):
    paths = [folder / f"{number}.parquet" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths


def write_sample(path, table, **options):
    """The file's bytes, and where its footer begins."""
    pq.write_table(table, path, store_schema=False, max_rows_per_page=25, **options)
    content = path.read_bytes()
    return content, len(content) - 8 - pq.read_metadata(path).serialized_size


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ALL_ENCODINGS)
def test_seeded_damage(tmp_path, encoding, version):
    table = sample_table(TYPES, 50)
    options = {"compression": "none", "data_page_version": version}
    content, footer = write_sample(
        tmp_path / "good", table, **options, **encoding_options(table, encoding)
    )
    for round_number in range(ROUNDS):
        rng = random.Random(f"{encoding} {version} {round_number}")
        regions = [(4, footer)] * 80 + [(footer, len(content))] * 40
        paths = write_all(tmp_path, [damaged(rng, content, *region) for region in regions])
        dumps = dump_files(paths[::2]) + dump_files(paths[1::2], "--sample", round_number)
        errors = [dump.error for dump in dumps if dump.error]
        assert errors
        assert [error for error in errors if error["sqlstate"] not in CLEAN] == []


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_checksums_never_let_damaged_values_through(tmp_path, codec):
    table = sample_table({"int64": PRIMITIVES["int64"]}, 25, nullable=False)
    options = {"compression": codec, "use_dictionary": False, "write_page_checksum": True}
    content, footer = write_sample(tmp_path / "good", table, **options)
    flips = [content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in range(4, footer)]
    dumps = dump_files(write_all(tmp_path, flips))
    assert sum("checksum" in dump.error["error"] for dump in dumps if dump.error) > len(flips) / 2
    for dump in dumps:
        if dump.error is None:
            assert_table(dump, printed_table(table))


def test_every_truncation_is_an_error(tmp_path):
    content, _ = write_sample(tmp_path / "good", sample_table({"n": PRIMITIVES["int32"]}, 10))
    dumps = dump_files(write_all(tmp_path, [content[:length] for length in range(len(content))]))
    assert {dump.error["sqlstate"] for dump in dumps} == {"XX001"}
