/*
 * statistics.c
 *		What a Parquet column chunk's or page's statistics prove.
 *
 * Bounds are used only if the order in which the writer compared is known to be ours.  Truncated
 * strings are still bounds, and the sign of a zero does not matter to ice_value_compare().
 */
#include "postgres.h"

#include <math.h>

#include "format/parquet/statistics.h"

/* Whether the values order as their physical type does when signed, as all writers agree. */
static bool
has_signed_order(const ParquetNode *node)
{
	PhysicalType physical = node->leaf.physical;

	return physical != PHYSICAL_BYTE_ARRAY && physical != PHYSICAL_FIXED &&
		   !node->element->logical.is_unsigned;
}

static bool
has_usable_order(const ParquetNode *node)
{
	int logical = node->element->logical.kind;

	/* A decimal of varying length cannot be told from one that a writer has truncated. */
	return logical >= LOGICAL_NONE && logical <= LOGICAL_FLOAT16 && logical != LOGICAL_NULL &&
		   node->leaf.physical != PHYSICAL_INT96 && node->leaf.conversion != CONVERT_BINARY_DECIMAL;
}

static bool
writer_misorders(const ParquetFooter *footer, const ParquetNode *node)
{
	if (has_signed_order(node))
		return false;

	/* Until Arrow 4 renamed it, parquet-cpp compared the bytes of decimals wrongly. */
	if (node->leaf.conversion == CONVERT_FIXED_DECIMAL &&
		parquet_writer_is_before(footer, "parquet-cpp", 4, 0, 0))
		return true;
	return parquet_writer_is_before(footer, "parquet-cpp", 1, 3, 0) ||
		   parquet_writer_is_before(footer, "parquet-mr", 1, 10, 0);
}

static bool
bound_decode(const LeafType *leaf, Bytes bound, IceValue *value)
{
	union
	{
		int128 integer;
		Bytes bytes;
	} slot;
	Vector vector = {.type = leaf->type, .count = 1, .values = &slot};
	bool is_binary = leaf->physical == PHYSICAL_BYTE_ARRAY;

	if (bound.data == NULL || (!is_binary && bound.length != leaf->stored_width) ||
		!leaf_type_convert(leaf, is_binary ? (const uint8 *) &bound : bound.data, &slot, 1, NULL,
						   0))
		return false;
	*value = vector_slot_value(&vector, 0);
	return true;
}

static void
bounds_decode(const LeafType *leaf, Bytes min, Bytes max, FieldStats *stats)
{
	stats->has_lower = bound_decode(leaf, min, &stats->lower);
	stats->has_upper = bound_decode(leaf, max, &stats->upper);

	/* A writer that let a NaN into one bound may have compared others with it. */
	if (ice_type_is_floating(leaf->type) && ((stats->has_lower && isnan(stats->lower.real)) ||
											 (stats->has_upper && isnan(stats->upper.real))))
		stats->has_lower = stats->has_upper = false;
}

static void
bounds_get(const ParquetFooter *footer, const ParquetNode *node, const ChunkStatistics *stored,
		   FieldStats *stats)
{
	int order = node->leaf_number < footer->order_count ? footer->orders[node->leaf_number]
														: ORDER_UNDEFINED;
	bool order_is_ours = order == ORDER_OF_TYPE ||
						 (order == ORDER_IEEE_754 && ice_type_is_floating(node->leaf.type));

	if (!has_usable_order(node) || writer_misorders(footer, node))
		return;
	if (order_is_ours && (stored->min.data != NULL || stored->max.data != NULL))
		bounds_decode(&node->leaf, stored->min, stored->max, stats);
	else if (has_signed_order(node))
		bounds_decode(&node->leaf, stored->deprecated_min, stored->deprecated_max, stats);
}

void
parquet_statistics_interpret(const ParquetFooter *footer, const FileField *field,
							 const ChunkStatistics *stored, int64 row_count, FieldStats *stats)
{
	const ParquetNode *node = parquet_node(field);
	int64 null_count = node->definition == 0 ? 0 : stored->null_count;

	if (field->unsupported != NULL)
		return;
	if (field->type.kind == ICE_UNKNOWN)
	{
		stats->only_nulls = true;
		return;
	}
	stats->no_nulls = null_count == 0;
	stats->only_nulls = null_count == row_count;
	if (ice_type_is_floating(field->type))
	{
		stats->no_nans = stored->nan_count == 0;
		stats->only_nans =
			stored->nan_count > 0 && null_count >= 0 && stored->nan_count == row_count - null_count;
	}
	bounds_get(footer, node, stored, stats);
}

void
parquet_statistics_get(const ParquetFooter *footer, const RowGroup *group, const FileField *field,
					   FieldStats *stats)
{
	const ParquetNode *node = parquet_node(field);
	ChunkStatistics stored;

	if (!node->is_leaf)
		return;
	stored = parquet_chunk_parse(footer, group, node->leaf_number).statistics;
	parquet_statistics_interpret(footer, field, &stored, group->row_count, stats);
}
