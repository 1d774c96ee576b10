/*
 * fast_paths.c
 *		The switches, as they are until something sets them.
 */
#include "postgres.h"

#include "base/fast_paths.h"

FastPaths fast_paths = {true, true, true, true, true};
