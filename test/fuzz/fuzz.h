/*
 * fuzz.h
 *		What a fuzz target implements, and what it may call.
 *
 * A target is targets/NAME.c with seeds/NAME.py.  An input may end in any error but an internal
 * one.  Those are faults, like a sanitizer's report and passing the cap on memory.
 */
#ifndef ICE_FUZZ_H
#define ICE_FUZZ_H

#include "base/bytes.h"

/* Each target's own: parses the input, and uses all that came of it. */
extern void fuzz_target(Bytes input);

/* Changes an input in place, and returns its new length. */
typedef size_t (*Mutator)(uint8 *data, size_t length, size_t capacity);

/* A target may define its own, to keep its format's lengths, offsets or syntax right. */
extern size_t fuzz_mutate(uint8 *data, size_t length, size_t capacity) __attribute__((weak));

/* libFuzzer's, and one that changes a single value of a JSON document. */
extern size_t fuzz_mutate_bytes(uint8 *data, size_t length, size_t capacity);
extern size_t fuzz_mutate_json(uint8 *data, size_t length, size_t capacity);

/* Mutates the part from `start` to `end`, behind which the rest moves. */
extern size_t fuzz_mutate_part(Mutator mutate, uint8 *data, size_t length, size_t capacity,
							   size_t start, size_t end);

/* Mutates a few bytes somewhere, so that nothing moves. */
extern size_t fuzz_mutate_in_place(uint8 *data, size_t length);

/* Runs one input. */
extern void fuzz_run(Bytes input);

/* Runs one step of a target, so that its error does not keep the next from running. */
extern void fuzz_step(void (*step)(void *arg), void *arg);

/* Has the sanitizer check that every byte may be read.  A string may be NULL. */
extern void fuzz_use_bytes(Bytes bytes);
extern void fuzz_use_string(const char *text);

#endif
