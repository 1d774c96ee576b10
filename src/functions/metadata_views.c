/*
 * metadata_views.c
 *		Scanning a `$` view, as a foreign table or through its SQL function.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "functions/metadata_view_kind.h"
#include "functions/metadata_views.h"
#include "resolve/attempt.h"

#define NOT_COMPUTED (-1)

struct ViewScan
{
	const ViewKind *kind;
	ViewState *state;
	MemoryContext context;
	int attribute_count;
	int *columns;  /* by attribute: the view's column, or NOT_COMPUTED */
	int row_count; /* of a view without next() */
	bool started;
	bool ended;
};

/* What a SQL function keeps between its rows. */
typedef struct ViewCall
{
	MetadataView view;
	const IceTable *table;
	TableVersion version;
	TupleDesc desc;
	MemoryContext scan_context;
	ViewScan *scan; /* NULL before the first row */
	HeapTuple row;	/* NULL at the end */
} ViewCall;

static const ViewKind *const view_kinds[METADATA_VIEW_COUNT] = {
	[VIEW_SNAPSHOTS] = &snapshots_view,	  [VIEW_FILES] = &files_view,
	[VIEW_PARTITIONS] = &partitions_view, [VIEW_HISTORY] = &history_view,
	[VIEW_MANIFESTS] = &manifests_view,	  [VIEW_REFS] = &refs_view,
	[VIEW_PROPERTIES] = &properties_view, [VIEW_METADATA_LOG_ENTRIES] = &metadata_log_view,
};

TableVersion
view_resolve(MetadataView view, const IceTable *table, Snapshot statement)
{
	const TableState *state;

	if (view_kinds[view]->follows_time_travel)
		return resolve_version(table, statement, NULL);
	state = resolve_state(table, statement);
	return (TableVersion){.state = state,
						  .snapshot = table_metadata_current_snapshot(state->metadata)};
}

static char *
list_column_names(const ViewKind *kind)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < kind->column_count; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", kind->columns[i].name);
	return names.data;
}

static int
match_column(MetadataView view, const FormData_pg_attribute *attribute)
{
	const ViewKind *kind = view_kinds[view];
	const char *name = NameStr(attribute->attname);

	for (int i = 0; i < kind->column_count; i++)
	{
		Oid type = kind->columns[i].type;

		if (strcmp(kind->columns[i].name, name) != 0)
			continue;
		if (attribute->atttypid != type || attribute->atttypmod >= 0)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" of view $%s has type %s, but is declared as %s", name,
						   metadata_view_name(view), format_type_be(type),
						   format_type_with_typemod(attribute->atttypid, attribute->atttypmod)),
					errhint("Change the column's type with ALTER FOREIGN TABLE."));
		return i;
	}
	ereport(ERROR, errcode(ERRCODE_FDW_COLUMN_NAME_NOT_FOUND),
			errmsg("view $%s has no column \"%s\"", metadata_view_name(view), name),
			errhint("Its columns are %s.", list_column_names(kind)));
}

ViewScan *
view_scan_begin(MetadataView view, const TableVersion *version, TupleDesc desc,
				const Bitmapset *needed)
{
	ViewScan *scan = palloc0(sizeof(ViewScan));

	scan->kind = view_kinds[view];
	scan->context = CurrentMemoryContext;
	scan->state = palloc0(scan->kind->state_size);
	*scan->state = (ViewState){.table = version->state, .snapshot = version->snapshot, .row = -1};
	scan->attribute_count = desc->natts;
	scan->columns = palloc(sizeof(int) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		const FormData_pg_attribute *attribute = TupleDescAttr(desc, i);
		int column = attribute->attisdropped ? NOT_COMPUTED : match_column(view, attribute);

		scan->columns[i] = bms_is_member(i + 1, needed) ? column : NOT_COMPUTED;
		if (scan->columns[i] != NOT_COMPUTED)
			scan->state->needed |= 1U << column;
	}
	return scan;
}

/* No file is read before the first row is asked for. */
static bool
scan_advance(ViewScan *scan)
{
	const ViewKind *kind = scan->kind;
	ViewState *state = scan->state;

	if (!scan->started)
	{
		if (kind->begin != NULL)
			kind->begin(state);
		if (kind->next == NULL)
			scan->row_count = (int) kind->count(state->table, state->snapshot);
		scan->started = true;
	}
	return kind->next != NULL ? kind->next(state) : ++state->row < scan->row_count;
}

bool
view_scan_next(ViewScan *scan, Datum *values, bool *nulls)
{
	MemoryContext row_context = MemoryContextSwitchTo(scan->context);
	bool is_first = !scan->started;

	CHECK_FOR_INTERRUPTS();
	scan->ended = scan->ended || !scan_advance(scan);
	MemoryContextSwitchTo(row_context);
	if (is_first)
		resolve_mark_read(scan->state->table);
	if (scan->ended)
		return false;
	for (int i = 0; i < scan->attribute_count; i++)
	{
		NullableDatum value = scan->columns[i] != NOT_COMPUTED
								  ? scan->kind->value(scan->state, scan->columns[i])
								  : NULL_CELL;

		values[i] = value.value;
		nulls[i] = value.isnull;
	}
	return true;
}

double
view_estimate_rows(MetadataView view, const TableVersion *version)
{
	MemoryContext pins =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg view estimate", ALLOCSET_SMALL_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(pins);
	double rows = view_kinds[view]->count(version->state, version->snapshot);

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(pins);
	return rows;
}

static ViewCall *
view_call_create(FunctionCallInfo fcinfo, MetadataView view)
{
	ViewCall *call = palloc0(sizeof(ViewCall));

	if (get_call_result_type(fcinfo, NULL, &call->desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	BlessTupleDesc(call->desc);
	call->view = view;
	call->table = ice_table_open_checked(PG_GETARG_OID(0));
	call->version = view_resolve(view, call->table, GetActiveSnapshot());
	call->scan_context =
		AllocSetContextCreate(CurrentMemoryContext, "iceberg view", ALLOCSET_DEFAULT_SIZES);
	return call;
}

static void
view_call_next(ViewCall *call)
{
	Datum *values = palloc(sizeof(Datum) * call->desc->natts);
	bool *nulls = palloc(sizeof(bool) * call->desc->natts);
	ErrorScope scope;

	error_scope_push(&scope, "foreign table", call->table->name);
	call->row = view_scan_next(call->scan, values, nulls)
					? heap_form_tuple(call->desc, values, nulls)
					: NULL;
	error_scope_pop(&scope);
}

static void
view_call_first(void *arg)
{
	ViewCall *call = arg;
	MemoryContext outer = MemoryContextSwitchTo(call->scan_context);

	call->scan = view_scan_begin(call->view, &call->version, call->desc,
								 bms_add_range(NULL, 1, call->desc->natts));
	MemoryContextSwitchTo(outer);
	view_call_next(call);
}

static Datum
view_call(FunctionCallInfo fcinfo, MetadataView view)
{
	FuncCallContext *function;
	ViewCall *call;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext outer;

		function = SRF_FIRSTCALL_INIT();
		outer = MemoryContextSwitchTo(function->multi_call_memory_ctx);
		function->user_fctx = view_call_create(fcinfo, view);
		MemoryContextSwitchTo(outer);
	}
	function = SRF_PERCALL_SETUP();
	call = function->user_fctx;
	if (call->scan != NULL)
		view_call_next(call);
	else if (!attempt_on_version(call->table, GetActiveSnapshot(), &call->version,
								 call->scan_context, view_call_first, call))
	{
		call->version = view_resolve(view, call->table, GetActiveSnapshot());
		view_call_first(call);
	}
	if (call->row == NULL)
		SRF_RETURN_DONE(function);
	SRF_RETURN_NEXT(function, HeapTupleGetDatum(call->row));
}

#define VIEW_FUNCTION(name, view)                                                                  \
	PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                                      \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		return view_call(fcinfo, view);                                                            \
	}

VIEW_FUNCTION(iceberg_snapshots, VIEW_SNAPSHOTS)
VIEW_FUNCTION(iceberg_files, VIEW_FILES)
VIEW_FUNCTION(iceberg_partitions, VIEW_PARTITIONS)
VIEW_FUNCTION(iceberg_history, VIEW_HISTORY)
VIEW_FUNCTION(iceberg_manifests, VIEW_MANIFESTS)
VIEW_FUNCTION(iceberg_refs, VIEW_REFS)
VIEW_FUNCTION(iceberg_properties, VIEW_PROPERTIES)
VIEW_FUNCTION(iceberg_metadata_log_entries, VIEW_METADATA_LOG_ENTRIES)
