/*
 * names.c
 *		The keys under which a link stores names from the catalog, and its PostgreSQL names.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/bytes.h"
#include "base/error.h"
#include "ddl/local_names.h"
#include "link/names.h"

/* Two keys must fit into an entry of an index. */
#define MAX_KEY_LENGTH 1024

/* How much of an unusable name its key shows. */
#define SHOWN_LENGTH 100

typedef struct Place
{
	Oid schema;
	Oid self;
} Place;

/* NULL if it is unusable. */
static const char *
name_to_key(const char *name)
{
	Bytes bytes = bytes_of_string(name);
	const char *key;

	if (bytes.length == 0 || bytes.length > MAX_KEY_LENGTH || !bytes_are_text(bytes))
		return NULL;
	if (GetDatabaseEncoding() == PG_UTF8)
		return name;
	key = local_text(name);
	return strcmp(string_to_utf8(key), name) == 0 ? key : NULL;
}

static char *
key_make_up(const char *name)
{
	size_t length = strlen(name);

	return psprintf("%s (%08x)", error_printable(name, Min(length, SHOWN_LENGTH)),
					hash_bytes((const unsigned char *) name, (int) length));
}

const char *
table_key_of(const char *name, bool *is_usable)
{
	const char *key = name_to_key(name);

	*is_usable = key != NULL;
	return key != NULL ? key : key_make_up(name);
}

const char *
namespace_key_of(const List *levels, bool *is_usable)
{
	const char *name = namespace_format(levels);
	const char *key = name_to_key(name);
	ListCell *cell;

	foreach (cell, levels)
		if (*(const char *) lfirst(cell) == '\0')
			key = NULL;
	*is_usable = key != NULL;
	return key != NULL ? key : namespace_format(list_make1(key_make_up(name)));
}

void
name_refuse_unusable(const char *key)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("the name %s cannot be linked", key),
			errdetail("It is empty, longer than %d bytes, or has characters that the database's "
					  "encoding lacks.",
					  MAX_KEY_LENGTH));
}

const char *
schema_name_flatten(const LinkSettings *settings, const List *levels)
{
	StringInfoData name;
	ListCell *cell;

	initStringInfo(&name);
	appendStringInfoString(&name, string_to_utf8(settings->schema_prefix));
	foreach (cell, levels)
		appendStringInfo(&name, "%s%s",
						 foreach_current_index(cell) > 0 ? string_to_utf8(settings->separator) : "",
						 (const char *) lfirst(cell));

	/* PostgreSQL reserves these, and "pg" would become one of them if it were padded. */
	if (pg_strncasecmp(name.data, "pg_", 3) == 0 || pg_strcasecmp(name.data, "pg") == 0)
		return psprintf("_%s", name.data);
	return name.data;
}

static bool
role_can_log_in(const char *name)
{
	HeapTuple tuple = SearchSysCache1(AUTHNAME, CStringGetDatum(name));
	bool can_log_in;

	if (!HeapTupleIsValid(tuple))
		return false;
	can_log_in = ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;
	ReleaseSysCache(tuple);
	return can_log_in;
}

/* The default search_path has "public" and a user's own name, whether or not they exist. */
static bool
schema_name_is_free(const char *name, void *unused)
{
	return !OidIsValid(get_namespace_oid(name, true)) && strcmp(name, "public") != 0 &&
		   strcmp(name, "information_schema") != 0 && !role_can_log_in(name);
}

/* A table's name is also its row type's.  PostgreSQL moves an array type out of the way. */
static bool
table_name_is_free(const char *name, void *arg)
{
	const Place *place = arg;
	Oid relid = get_relname_relid(name, place->schema);
	Oid type;

	if (OidIsValid(relid))
		return relid == place->self;
	type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(place->schema));
	return !OidIsValid(type) || OidIsValid(get_element_type(type));
}

static const char *
name_choose(const ServerOptions *server, const char *wanted, const char *name,
			bool (*is_free)(const char *name, void *arg), void *arg)
{
	if (wanted == NULL)
		wanted =
			linitial(local_names_choose(list_make1(pstrdup(name)), NIL, server->preserve_case));
	return local_name_first_free(wanted, name, is_free, arg);
}

const char *
schema_name_choose(const ServerOptions *server, const char *wanted, const char *flattened)
{
	return name_choose(server, wanted, flattened, schema_name_is_free, NULL);
}

const char *
table_name_choose(const ServerOptions *server, const char *wanted, const char *name, Oid schema,
				  Oid self)
{
	Place place = {schema, self};

	return name_choose(server, wanted, name, table_name_is_free, &place);
}
