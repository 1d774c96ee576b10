/*
 * view_tables.h
 *		The foreign tables that are a table's `$` views.
 *
 * A view names its table in an option, which is what a dump holds.  It is also linked to it by an
 * automatic dependency: so it is dropped with the table, restored after it, and found quickly.
 */
#ifndef ICE_VIEW_TABLES_H
#define ICE_VIEW_TABLES_H

#include "options/options.h"

/*
 * Creates those of the views that the table lacks, and adds them to its metadata_views option.  If
 * another relation has a view's name, that is reported at `conflict_level`.
 */
extern void view_tables_create(Oid table, MetadataViewSet views, int conflict_level);

/* Gives a view that was created with no columns its columns, and lets everyone select from it. */
extern void view_table_fill(Oid relid, MetadataView view);

/* Links a view to the table that it now names, if the current user owns that, and to no other. */
extern void view_table_link(Oid relid);

/* The same for a superuser who acts for others: only if `relid` is a view of its owner's table. */
extern void view_table_link_if_owned_alike(Oid relid);

/* Links those of the table's views that were made before it, or while no event trigger ran. */
extern void view_tables_relink(Oid table);

/* Each brings the table's views in line with what it has now. */
extern void view_tables_follow_name(Oid table);
extern void view_tables_follow_schema(Oid table);
extern void view_tables_follow_owner(Oid table);

#endif
