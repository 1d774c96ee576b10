/*
 * version_file.c
 *		The `filesystem` catalog's commit: creating `vN.metadata.json` if there is none.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/xxhash.h"
#include "catalog/filesystem/metadata_folder.h"
#include "commit/cleanup.h"
#include "commit/guarded.h"
#include "commit/names.h"
#include "commit/version_file.h"
#include "evidence/freshness.h"
#include "storage/path.h"

typedef struct Creation
{
	Storage *storage;
	const char *path;
	Bytes content;
	volatile bool is_in_doubt;
	bool is_created;
} Creation;

/* A store that ignores the condition says nothing of that, so each process tries it once. */
void
version_file_check_store(CommitTarget target, const char *path)
{
	static uint64 proven;
	uint64 store = xxhash64(bytes_make(path, path_scheme_length(path)), target.table->server->hash);
	const char *probe;
	volatile bool is_in_doubt;

	if (path_is_local(path) || store == proven)
		return;
	probe = path_sibling(path, psprintf("%s.probe", random_uuid()));
	cleanup_track(target.storage, probe, GetCurrentSubTransactionId());
	storage_write_file(target.storage, probe, bytes_of_string("first"));
	if (storage_write_if_absent(target.storage, probe, bytes_of_string("second"), &is_in_doubt))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot write to foreign table \"%s\" through a filesystem catalog",
				   target.table->name),
			errdetail(
				"The store cannot create a file only if it is absent, so two writers could overwrite each other's commit."),
			errhint("Keep the table in a REST, jdbc, Glue or Hive catalog."));
	proven = store;
}

static void
creation_run(void *arg)
{
	Creation *creation = arg;

	creation->is_created = storage_write_if_absent(creation->storage, creation->path,
												   creation->content, &creation->is_in_doubt);
}

CommitOutcome
version_file_create(Storage *storage, const char *path, Bytes content, const char **doubt)
{
	Creation creation = {storage, path, content};
	ErrorData *error = freshness_catch(creation_run, &creation);

	if (error == NULL)
		return creation.is_created ? COMMIT_DONE : COMMIT_CONFLICT;
	if (!creation.is_in_doubt || error_is_interruption(error))
		ReThrowError(error);
	*doubt = error->message;
	return COMMIT_UNKNOWN;
}

static void
hint_write(void *arg)
{
	const Creation *version = arg;

	storage_write_file(
		version->storage, path_sibling(version->path, "version-hint.text"),
		bytes_of_string(
			psprintf(INT64_FORMAT, metadata_file_parse(path_last_name(version->path))->number)));
}

void
version_hint_write(Storage *storage, const char *path)
{
	const char *error = best_effort(hint_write, &(Creation){storage, path});

	if (error != NULL)
		ereport(WARNING, errcode(ERRCODE_IO_ERROR),
				errmsg("the commit was made, but the table's version hint is behind"),
				errdetail("The cause: %s.", error));
}
