/*
 * resolver.c
 *		Preloaded into a test's server in place of DNS, so that no query leaves the machine.
 *
 * slow.test never resolves, and every other name under .test is loopback.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

typedef int (*Resolver)(const char *, const char *, const struct addrinfo *, struct addrinfo **);

int
getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
			struct addrinfo **result)
{
	const char *domain = name != NULL ? strrchr(name, '.') : NULL;

	if (name != NULL && strcmp(name, "slow.test") == 0)
		for (;;)
			pause();
	if (domain != NULL && strcmp(domain, ".test") == 0)
		name = "127.0.0.1";
	return ((Resolver) dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints, result);
}
