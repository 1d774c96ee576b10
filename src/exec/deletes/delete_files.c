/*
 * delete_files.c
 *		Fetching delete files, and the bound on their memory.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "exec/deletes/delete_files.h"
#include "options/settings.h"

void
delete_file_warm(const DeleteStore *store, DeleteFile *file)
{
	MemoryContext caller;

	if (file->is_loaded || file->source != NULL)
		return;

	/* Beside the store, not in it: reading a file takes bounded memory, and only for a while. */
	file->context = AllocSetContextCreate(MemoryContextGetParent(store->context),
										  "iceberg_fdw delete file", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(file->context);
	file->source = scan_file_open(&file->file, store->state);
	storage_warm_file(file->source);
	MemoryContextSwitchTo(caller);
}

void
delete_files_load(const DeleteStore *store, const List *files, DeleteLoader load, void *arg)
{
	int warmed = 0;

	for (int i = 0; i < list_length(files); i++)
	{
		DeleteFile *file = list_nth(files, i);
		MemoryContext caller;

		if (file->is_loaded)
			continue;
		warmed = Max(warmed, i);
		while (warmed < Min(list_length(files), i + ice_settings.max_concurrent_requests))
			delete_file_warm(store, list_nth(files, warmed++));

		caller = MemoryContextSwitchTo(file->context);
		load(arg, file);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(file->context);
		file->context = NULL;
		file->source = NULL;
		file->is_loaded = true;
		(*store->files_read)++;
	}
}

void
delete_store_reserve(const DeleteStore *store, uint64 more)
{
	uint64 limit = (uint64) ice_settings.max_delete_memory * 1024;

	if (more > limit || MemoryContextMemAllocated(store->context, false) > limit - more)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg(
				"the deletes of this scan need more memory than iceberg_fdw.max_delete_memory (%d kB)",
				ice_settings.max_delete_memory),
			errhint("Raise the setting, filter by partition, or compact the table."));
}
