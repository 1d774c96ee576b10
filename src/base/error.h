/*
 * error.h
 *		The errors that every decoder raises.
 *
 * Messages say what is wrong.  Where it is wrong (table, file, column) is added as CONTEXT by
 * the layers that know.
 */
#ifndef ICE_ERROR_H
#define ICE_ERROR_H

/* The input breaks its format's rules. */
#define ice_corrupt(...) ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg(__VA_ARGS__))

/* The input is valid, but uses a feature that we lack; name the feature. */
#define ice_unsupported(...)                                                                       \
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg(__VA_ARGS__))

/* The input passes one of our limits; name the limit. */
#define ice_too_large(...)                                                                         \
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg(__VA_ARGS__))

/* A check on input, made in every build. */
#define ice_check(condition, ...)                                                                  \
	do                                                                                             \
	{                                                                                              \
		if (unlikely(!(condition)))                                                                \
			ice_corrupt(__VA_ARGS__);                                                              \
	} while (0)

/* Deepest nesting of a type or a value that any parser follows. */
#define ICE_MAX_DEPTH 100

/* Adds `CONTEXT: <what> "<name>"` to errors raised between the push and the pop. */
typedef struct ErrorScope
{
	ErrorContextCallback callback;
	const char *what;
	const char *name;
} ErrorScope;

extern void error_scope_push(ErrorScope *scope, const char *what, const char *name);
extern void error_scope_pop(const ErrorScope *scope);

/* A copy of outside text that is safe in a message: ASCII only, other bytes escaped, cut short. */
extern char *error_printable(const char *text, size_t length);

#endif
