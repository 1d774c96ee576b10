/*
 * data_file.h
 *		What the targets for data files share.
 */
#ifndef ICE_FUZZ_DATA_FILE_H
#define ICE_FUZZ_DATA_FILE_H

#include "format/file_reader.h"
#include "fuzz/fuzz.h"

/* Reads a file whole, and then as queries do: some rows, by predicates, through a cache. */
extern void fuzz_data_file(FileFormat format, Bytes input);

/* Follows what some of the rows refer to, and prints a few. */
extern void fuzz_use_column(const IceField *field, const Vector *vector, const Selection *rows);

/* Mutators, as fuzz_mutate(). */
extern size_t fuzz_mutate_parquet(uint8 *data, size_t length, size_t capacity);
extern size_t fuzz_mutate_orc(uint8 *data, size_t length, size_t capacity);
extern size_t fuzz_mutate_avro(uint8 *data, size_t length, size_t capacity);

#endif
