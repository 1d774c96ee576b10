/*
 * travel_settings.c
 *		Reads iceberg_fdw.snapshot and iceberg_fdw.as_of.
 *
 * They are read at each use, since their meaning depends on the tables that exist, the search
 * path and the transaction's start.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "options/options.h"
#include "options/settings.h"
#include "resolve/travel_settings.h"

#define SNAPSHOT_SETTING "iceberg_fdw.snapshot"
#define AS_OF_SETTING "iceberg_fdw.as_of"

static void
snapshot_setting_refuse(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for parameter \"%s\": \"%s\"", SNAPSHOT_SETTING,
				   ice_settings.snapshot),
			errdetail_internal("%s", detail),
			errhint("Give a snapshot id, a branch or a tag, or a list such as "
					"'analytics.orders=72639, sales.events=audit'."));
}

/* A copy without the white space around it; "" for NULL. */
static char *
text_trim(const char *text)
{
	return string_trim(text != NULL ? text : "");
}

/* Ends `text` at its first separator outside double quotes, and returns the rest, or NULL. */
static char *
text_cut(char *text, char separator)
{
	bool quoted = false;

	for (char *c = text; *c != '\0'; c++)
	{
		if (*c == '"')
			quoted = !quoted;
		else if (*c == separator && !quoted)
		{
			*c = '\0';
			return c + 1;
		}
	}
	if (quoted)
		snapshot_setting_refuse("A double quote is not closed.");
	return NULL;
}

/* Drops double quotes in place.  Inside them, two stand for one. */
static char *
text_unquote(char *text)
{
	char *out = text;
	bool quoted = false;

	for (const char *c = text; *c != '\0'; c++)
	{
		if (*c != '"')
			*out++ = *c;
		else if (quoted && c[1] == '"')
			*out++ = *c++;
		else
			quoted = !quoted;
	}
	*out = '\0';
	return text;
}

static SnapshotSelector
selector_parse(const char *text)
{
	char *value = text_trim(text);
	SnapshotSelector selector = {0};

	if (value[0] == '\0')
		snapshot_setting_refuse("An entry has no snapshot id, branch or tag.");
	if (value[strspn(value, "0123456789")] != '\0')
	{
		selector.ref = string_to_utf8(text_unquote(value));
		return selector;
	}
	errno = 0;
	selector.has_snapshot_id = true;
	selector.snapshot_id = strtoi64(value, NULL, 10);
	if (errno != 0)
		snapshot_setting_refuse(psprintf("Snapshot id %s is out of range.", value));
	return selector;
}

static Oid
entry_table(const char *text)
{
	char *name = text_trim(text);
	List *parts;
	Oid relid;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL ||
		list_length(parts) > 3)
		snapshot_setting_refuse(psprintf("\"%s\" is not a table name.", name));
	relid = RangeVarGetRelid(
		makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name))), NoLock, true);
	if (!OidIsValid(relid) || !relation_is_iceberg(relid) ||
		table_options_get(relid)->metadata_view != VIEW_NONE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("%s names \"%s\", which is not an Iceberg foreign table", SNAPSHOT_SETTING,
					   name),
				errhint("Use the table's PostgreSQL name with its schema, or RESET %s.",
						SNAPSHOT_SETTING));
	return relid;
}

/* Finds the table's entry of the list, and the value that stands alone. */
static void
snapshot_setting_parse(Oid relid, TravelTarget *listed, TravelTarget *bare)
{
	char *rest = text_trim(ice_settings.snapshot);
	List *seen = NIL;

	if (rest[0] == '\0')
		return;
	while (rest != NULL)
	{
		char *entry = rest;
		char *value;
		Oid named;
		TravelTarget target = {.chosen_by = SNAPSHOT_SETTING};

		rest = text_cut(entry, ',');
		value = text_cut(entry, '=');
		named = value != NULL ? entry_table(entry) : InvalidOid;
		target.selector = selector_parse(value != NULL ? value : entry);
		target.for_all_tables = value == NULL;
		if (list_member_oid(seen, named))
			snapshot_setting_refuse(value != NULL
										? psprintf("It names \"%s\" twice.", text_trim(entry))
										: "More than one entry names no table.");
		seen = lappend_oid(seen, named);
		if (target.for_all_tables)
			*bare = target;
		else if (named == relid)
			*listed = target;
	}
}

static TimestampTz
as_of_parse(const char *text)
{
	size_t length = strlen(text);
	bool is_interval = length > 3 && pg_strcasecmp(text + length - 3, "ago") == 0;
	ErrorScope error_scope;
	Datum value;

	error_scope_push(&error_scope, "parameter", AS_OF_SETTING);
	value = DirectFunctionCall3(is_interval ? interval_in : timestamptz_in, CStringGetDatum(text),
								ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	/* "ago" has made the interval negative. */
	if (is_interval)
		value =
			DirectFunctionCall2(timestamptz_pl_interval,
								TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()), value);
	error_scope_pop(&error_scope);
	return DatumGetTimestampTz(value);
}

TravelTarget
travel_settings_target(Oid relid)
{
	TravelTarget listed = {0};
	TravelTarget general = {0};
	const char *as_of = text_trim(ice_settings.as_of);

	snapshot_setting_parse(relid, &listed, &general);
	if (listed.chosen_by != NULL)
		return listed;
	if (as_of[0] == '\0')
		return general;
	if (general.chosen_by != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s and %s are both set for all tables", SNAPSHOT_SETTING, AS_OF_SETTING),
				errhint("RESET one of them, or name tables in the first, as in "
						"'analytics.orders=72639'."));
	return (TravelTarget){{.has_as_of = true, .as_of = as_of_parse(as_of)}, AS_OF_SETTING, true};
}
