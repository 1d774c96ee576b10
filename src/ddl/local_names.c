/*
 * local_names.c
 *		The PostgreSQL names of Iceberg's tables and fields.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "utils/formatting.h"
#include "utils/hsearch.h"

#include "ddl/local_names.h"

#define MAX_NAME_LENGTH (NAMEDATALEN - 1)

/* An underscore and eight hexadecimal digits. */
#define HASH_LENGTH 9

typedef struct NameUse
{
	char name[NAMEDATALEN];
	int wanted; /* by how many, once folded */
	bool taken;
} NameUse;

char *
local_text(const char *utf8)
{
	int encoding = GetDatabaseEncoding();
	int rest = (int) strlen(utf8);
	Oid conversion;
	StringInfoData out;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		return pstrdup(pg_any_to_server(utf8, rest, PG_UTF8));
	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	if (!OidIsValid(conversion))
		return pstrdup(pg_any_to_server(utf8, rest, PG_UTF8));

	initStringInfo(&out);
	while (rest > 0)
	{
		int length = Min(pg_encoding_mblen(PG_UTF8, utf8), rest);
		char converted[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];
		int consumed = pg_do_encoding_conversion_buf(
			conversion, PG_UTF8, encoding, (unsigned char *) unconstify(char *, utf8), length,
			(unsigned char *) converted, sizeof(converted), true);

		appendStringInfoString(&out, consumed == length ? converted : "?");
		utf8 += length;
		rest -= length;
	}
	return out.data;
}

char *
local_name_fold(const char *name)
{
	return asc_tolower(name, strlen(name));
}

/* `original` is what is hashed, so that names that differ only in case stay apart. */
static char *
name_fit(const char *stem, const char *suffix, const char *original)
{
	int stem_length = (int) strlen(stem);
	int suffix_length = (int) strlen(suffix);
	pg_crc32c hash;

	if (stem_length + suffix_length <= MAX_NAME_LENGTH)
		return psprintf("%s%s", stem, suffix);

	INIT_CRC32C(hash);
	COMP_CRC32C(hash, original, strlen(original));
	COMP_CRC32C(hash, suffix, suffix_length);
	FIN_CRC32C(hash);
	stem_length = pg_mbcliplen(stem, stem_length, MAX_NAME_LENGTH - HASH_LENGTH - suffix_length);
	return psprintf("%s_%08x%s", pnstrdup(stem, stem_length), hash, suffix);
}

char *
local_name_fit(const char *stem, const char *suffix)
{
	return name_fit(stem, suffix, stem);
}

static char *
name_spell(const char *iceberg_name, bool fold)
{
	const char *name = iceberg_name[0] != '\0' ? local_text(iceberg_name) : "_";

	return name_fit(fold ? local_name_fold(name) : name, "", iceberg_name);
}

static NameUse *
name_use(HTAB *uses, const char *name)
{
	bool found;
	NameUse *use = hash_search(uses, name, HASH_ENTER, &found);

	if (!found)
	{
		use->wanted = 0;
		use->taken = false;
	}
	return use;
}

static bool
name_take(const char *name, void *uses)
{
	NameUse *use = name_use(uses, name);
	bool was_free = !use->taken;

	use->taken = true;
	return was_free;
}

/* The name as it is spelled by the rules, or NULL if that is taken. */
static char *
name_take_regular(HTAB *uses, const char *iceberg_name, bool preserve_case)
{
	char *name = name_spell(iceberg_name, !preserve_case);

	if (name_use(uses, name)->wanted == 1 && name_take(name, uses))
		return name;
	name = name_spell(iceberg_name, false);
	return name_take(name, uses) ? name : NULL;
}

static char *
name_pad(const char *iceberg_name, bool (*is_free)(const char *name, void *arg), void *arg)
{
	const char *stem = name_spell(iceberg_name, false);
	char *name;

	do
	{
		CHECK_FOR_INTERRUPTS();
		stem = psprintf("%s_", stem);
		name = local_name_fit(stem, "");
	} while (!is_free(name, arg));
	return name;
}

List *
local_names_choose(const List *iceberg_names, const List *taken, bool preserve_case)
{
	HASHCTL control = {
		.keysize = NAMEDATALEN, .entrysize = sizeof(NameUse), .hcxt = CurrentMemoryContext};
	HTAB *uses = hash_create("local names", 64, &control, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	List *names = NIL;
	ListCell *cell;
	ListCell *chosen;

	foreach (cell, taken)
		name_take(lfirst(cell), uses);
	foreach (cell, iceberg_names)
		name_use(uses, name_spell(lfirst(cell), !preserve_case))->wanted++;
	foreach (cell, iceberg_names)
	{
		CHECK_FOR_INTERRUPTS();
		names = lappend(names, name_take_regular(uses, lfirst(cell), preserve_case));
	}

	/* These come last, so that a padded name displaces none that is spelled so in Iceberg. */
	forboth (cell, iceberg_names, chosen, names)
	{
		if (lfirst(chosen) == NULL)
			lfirst(chosen) = name_pad(lfirst(cell), name_take, uses);
	}
	hash_destroy(uses);
	return names;
}

const char *
local_name_first_free(const char *wanted, const char *iceberg_name,
					  bool (*is_free)(const char *name, void *arg), void *arg)
{
	const char *exact;

	if (is_free(wanted, arg))
		return wanted;
	exact = name_spell(iceberg_name, false);
	return is_free(exact, arg) ? exact : name_pad(iceberg_name, is_free, arg);
}

bool
local_name_stands_for(const char *name, const char *iceberg_name)
{
	const char *exact = name_spell(iceberg_name, false);
	size_t length = strlen(exact);

	if (strncmp(name, exact, length) == 0 && name[length + strspn(name + length, "_")] == '\0')
		return true;
	return strcmp(name, name_spell(iceberg_name, true)) == 0;
}
