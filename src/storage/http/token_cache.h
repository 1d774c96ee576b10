/*
 * token_cache.h
 *		Secrets that are obtained by logging in, shared between the processes of one user mapping.
 *
 * `purpose` tells a mapping's tokens apart.  A change of options leads to new ones.
 */
#ifndef ICE_TOKEN_CACHE_H
#define ICE_TOKEN_CACHE_H

#include "options/options.h"

typedef struct Token
{
	const char *text;
	double life_ms; /* from when it was asked for; 0 if it serves until it is refused */
} Token;

typedef Token (*TokenFetch)(const ServerOptions *server, const MappingOptions *mapping, void *arg);

/*
 * A copy of a token that is not about to expire.  If there is none, one process fetches it, in a
 * memory context that is deleted afterwards, while the others wait.  If the service cannot be
 * reached, the old token serves as long as it is valid.
 */
extern char *token_cache_get(const ServerOptions *server, const MappingOptions *mapping,
							 const char *purpose, TokenFetch fetch, void *arg);

/* Forgets the token if it begins with `refused`; another may have replaced it already. */
extern void token_cache_discard(const ServerOptions *server, const MappingOptions *mapping,
								const char *purpose, const char *refused);

#endif
