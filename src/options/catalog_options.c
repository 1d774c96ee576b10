/*
 * catalog_options.c
 *		A server's options for catalogs that speak HTTP: their lists, and what AWS's imply.
 */
#include "postgres.h"

#include "options/option_table.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define NAME_CHARACTERS LOWER_CASE DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_"

#define DEFAULT_REGION "us-east-1"

/* The parts between separators, trimmed. */
static List *
text_split(const char *text, const char *separators)
{
	List *parts = NIL;

	for (;; text++)
	{
		size_t length = strcspn(text, separators);

		parts = lappend(parts, string_trim(pnstrdup(text, length)));
		text += length;
		if (*text == '\0')
			return parts;
	}
}

const char *
option_service(DefElem *option)
{
	const char *service = option_text(option);

	if (service[strspn(service, LOWER_CASE DIGITS "-")] != '\0')
		option_refuse(option, "Give the name that AWS signs with: \"glue\", \"s3tables\" or "
							  "\"execute-api\".");
	return service;
}

List *
option_hosts(DefElem *option)
{
	List *hosts = text_split(option_text(option), ",");
	ListCell *cell;

	foreach (cell, hosts)
	{
		const char *host = lfirst(cell);

		if (host[0] == '\0' || host[strspn(host, NAME_CHARACTERS ".:[]")] != '\0')
			option_refuse(option, "Give hosts, each with its port unless that is the usual one, "
								  "such as 'a.example.com, b.example.com:8181'.");
	}
	return hosts;
}

/* Everyone can read a server's options, and the other headers are the protocol's. */
static bool
header_is_reserved(const char *line)
{
	static const char *const starts[] = {
		"authorization:", "proxy-", "cookie:", "host:", "content-", "range:", "transfer-", "if-"};

	for (size_t i = 0; i < lengthof(starts); i++)
		if (pg_strncasecmp(line, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

List *
option_headers(DefElem *option)
{
	List *lines = text_split(option_secret(option), ",");
	ListCell *cell;

	foreach (cell, lines)
	{
		const char *line = lfirst(cell);
		size_t name = strspn(line, NAME_CHARACTERS);

		if (name == 0 || line[name] != ':' || line[name + 1] == '\0')
			option_refuse_unseen(option, "Give headers as in 'Polaris-Realm: prod, X-Team: bi'.");
		if (header_is_reserved(line))
			option_refuse_unseen(option, psprintf("Header \"%.*s\" cannot be set.  Credentials go "
												  "in the user mapping.",
												  (int) name, line));
	}
	return lines;
}

/* Such as eu-west-1 or us-gov-east-1. */
static bool
is_region(const char *label)
{
	const char *number = strrchr(label, '-');

	return number != NULL && number != strchr(label, '-') && number[1] != '\0' &&
		   number[1 + strspn(number + 1, DIGITS)] == '\0' &&
		   label + strspn(label, LOWER_CASE "-") == number + 1;
}

/* The region in the host name of one of AWS's endpoints, or NULL. */
static const char *
region_of_endpoint(const char *uri)
{
	const char *start = strstr(uri, "://") + strlen("://");
	const char *host = pnstrdup(start, strcspn(start, ":/"));
	const char *region = NULL;
	ListCell *cell;

	if (strstr(host, ".amazonaws.") == NULL && strstr(host, ".api.aws") == NULL)
		return NULL;
	foreach (cell, text_split(host, "."))
		if (is_region(lfirst(cell)))
			region = lfirst(cell);
	return region;
}

void
server_complete_aws(ServerOptions *server)
{
	const char *region = server->sigv4_region;

	if (server->catalog == CATALOG_GLUE)
		server->sigv4_service = "glue";
	if (server->sigv4_service == NULL)
		return;
	if (region == NULL && server->uri != NULL)
		region = region_of_endpoint(server->uri);
	if (region == NULL)
		region = server->s3_region;
	if (server->uri == NULL && region == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a Glue catalog needs option \"sigv4_region\""),
				errhint("Give the catalog's region, such as \"us-east-1\", or its \"uri\"."));
	if (server->s3_region == NULL)
		server->s3_region = region;
	server->sigv4_region = region != NULL ? region : DEFAULT_REGION;
}
