/*
 * ttl.c
 *		Chooses among the TTLs of the setting, the table and the server.
 */
#include "postgres.h"

#include "utils/guc_tables.h"

#include "catalog/catalog.h"
#include "options/settings.h"
#include "resolve/ttl.h"

#define TTL_SETTING "iceberg_fdw.metadata_cache_ttl"

/* PostgreSQL's record of the setting, which alone knows where the value came from. */
static const struct config_generic *
setting_record(void)
{
	static const struct config_generic *record;

#if PG_VERSION_NUM >= 160000
	if (record == NULL)
		record = find_option(TTL_SETTING, false, false, ERROR);
#else
	for (int i = 0; record == NULL && i < GetNumConfigOptions(); i++)
		if (strcmp(get_guc_variables()[i]->name, TTL_SETTING) == 0)
			record = get_guc_variables()[i];
#endif
	if (record == NULL)
		elog(ERROR, "setting \"%s\" is not defined", TTL_SETTING);
	return record;
}

/* By SET, the connection or the role, rather than the configuration or the database. */
static bool
chosen_by_caller(GucSource source)
{
	return source >= PGC_S_USER;
}

static Ttl
ttl_of_setting(int value, GucSource source)
{
	return (Ttl){value, source == PGC_S_DEFAULT ? "default" : "setting"};
}

Ttl
ttl_of_options(const ServerOptions *server, const TableOptions *table)
{
	const struct config_generic *setting = setting_record();

	if (catalog_is_transactional(server))
		return (Ttl){0, "catalog"};
	if (table->metadata_cache_ttl >= 0)
		return (Ttl){table->metadata_cache_ttl, "table"};
	if (server->metadata_cache_ttl >= 0)
		return (Ttl){server->metadata_cache_ttl, "server"};
	if (!chosen_by_caller(setting->source))
		return ttl_of_setting(ice_settings.metadata_cache_ttl, setting->source);
	if (!chosen_by_caller(setting->reset_source))
		return ttl_of_setting(((const struct config_int *) setting)->reset_val,
							  setting->reset_source);
	return (Ttl){0, "default"};
}

Ttl
ttl_for_table(const IceTable *table)
{
	const struct config_generic *setting = setting_record();
	Ttl owners = ttl_of_options(table->server, table->options);

	if (!ice_settings.metadata_cache_enabled)
		return (Ttl){0, "setting"};
	if (!chosen_by_caller(setting->source) || catalog_is_transactional(table->server) ||
		(ice_settings.metadata_cache_ttl > owners.ms && ice_table_is_read_by_proxy(table)))
		return owners;
	return (Ttl){ice_settings.metadata_cache_ttl, "setting"};
}
