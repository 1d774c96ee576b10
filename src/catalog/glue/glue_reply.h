/*
 * glue_reply.h
 *		The replies of AWS Glue, parsed.  Needs no server.
 */
#ifndef ICE_GLUE_REPLY_H
#define ICE_GLUE_REPLY_H

#include "catalog/catalog_entry.h"
#include "catalog/reply.h"

typedef struct GlueTable
{
	const char *other_kind;		   /* as in CatalogEntry */
	const char *metadata_location; /* of an Iceberg table */
	const char *version_id;		   /* or NULL */
	const char *created;		   /* or NULL */
	bool is_link;				   /* a resource link to a table elsewhere */
	const JsonNode *definition;
} GlueTable;

/* Of GetTable, GetTables and GetDatabases. */
extern GlueTable glue_table_parse(const JsonNode *reply);
extern CatalogPage glue_tables_parse(const JsonNode *reply);
extern CatalogPage glue_databases_parse(const JsonNode *reply);

/* The TableInput that leaves a table as it is, but for where its metadata lies. */
extern char *glue_table_repointed(const GlueTable *table, const char *metadata_location);

#endif
