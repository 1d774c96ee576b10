/*
 * extension.c
 *		Finding the extension's own objects.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"

#include "options/extension.h"

Oid
extension_schema(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	Oid schema = InvalidOid;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_extension extension = (Form_pg_extension) GETSTRUCT(tuple);

		if (strcmp(NameStr(extension->extname), "iceberg_fdw") == 0)
			schema = extension->extnamespace;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return schema;
}
