/*
 * ddl.h
 *		What the wrapper's callbacks need from the code that creates foreign tables.
 */
#ifndef ICE_DDL_H
#define ICE_DDL_H

#include "nodes/parsenodes.h"

/* The ImportForeignSchema callback. */
extern List *import_foreign_schema(ImportForeignSchemaStmt *statement, Oid server);

/* Does nothing unless pg_upgrade runs the server. */
extern void upgrade_install_hook(void);

#endif
