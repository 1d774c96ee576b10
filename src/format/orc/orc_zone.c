/*
 * orc_zone.c
 *		Time zone rules from the system's TZif files (RFC 8536).
 *
 * A file lists the past changes of offset, and ends with a POSIX rule for all later ones.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "port/pg_bswap.h"

#include "base/value_text.h"
#include "format/orc/orc_zone.h"

#define ZONE_DIRECTORY "/usr/share/zoneinfo"
#define MAX_NAME_LENGTH 100
#define MAX_FILE_LENGTH ((size_t) 64 * 1024)
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

#define HOUR 3600
#define DAY INT64CONST(86400)
#define START_OF_1900 INT64CONST(-2208988800)

/* A local time type: its offset, a flag and its abbreviation's position. */
#define TYPE_LENGTH 6

/* A yearly change, such as on the second Sunday of March at 02:00.  Week 5 is the last. */
typedef struct YearlyChange
{
	int month;
	int week;
	int weekday;
	int32 time;
} YearlyChange;

struct OrcZone
{
	bool as_java;
	int change_count;
	int64 *changes;
	int32 *offsets; /* offsets[i] holds before changes[i] */

	/* From the last change on. */
	int32 standard_offset;
	int32 summer_offset;
	bool has_summer;
	YearlyChange summer_start;
	YearlyChange summer_end;

	/* The latest answer holds for these instants. */
	int64 known_from;
	int64 known_until;
	int32 known_offset;
};

typedef struct ZoneHeader
{
	uint64 indicator_count;
	uint64 leap_count;
	uint64 change_count;
	uint64 type_count;
	uint64 abbreviation_length;
} ZoneHeader;

bool
orc_zone_is_utc(Bytes name)
{
	static const char *const names[] = {"",	 "UTC", "GMT",	"Etc/UTC",	 "Etc/GMT",
										"Z", "UCT", "Zulu", "Universal", "GMT+00:00"};

	for (int i = 0; i < lengthof(names); i++)
	{
		if (bytes_equal(name, bytes_of_string(names[i])))
			return true;
	}
	return false;
}

static bool
accept_character(const char **text, char character)
{
	if (**text != character)
		return false;
	(*text)++;
	return true;
}

static bool
parse_number(const char **text, int lowest, int highest, int *number)
{
	size_t length = strspn(*text, DIGITS);

	if (length < 1 || length > 3)
		return false;
	*number = (int) strtol(*text, NULL, 10);
	*text += length;
	return *number >= lowest && *number <= highest;
}

/* [+-]hh[:mm[:ss]] */
static bool
parse_time(const char **text, int32 *time)
{
	bool negative = !accept_character(text, '+') && accept_character(text, '-');
	int hours = 0;
	int minutes = 0;
	int seconds = 0;

	if (!parse_number(text, 0, 167, &hours) ||
		(accept_character(text, ':') && !parse_number(text, 0, 59, &minutes)) ||
		(accept_character(text, ':') && !parse_number(text, 0, 59, &seconds)))
		return false;
	*time = (hours * HOUR + minutes * 60 + seconds) * (negative ? -1 : 1);
	return true;
}

static bool
skip_abbreviation(const char **text)
{
	bool quoted = accept_character(text, '<');
	size_t length = strspn(*text, quoted ? LETTERS DIGITS "+-" : LETTERS);

	*text += length;
	return length > 0 && (!quoted || accept_character(text, '>'));
}

/* ,Mm.w.d[/time] */
static bool
parse_change(const char **text, YearlyChange *change)
{
	change->time = 2 * HOUR;
	return accept_character(text, ',') && accept_character(text, 'M') &&
		   parse_number(text, 1, 12, &change->month) && accept_character(text, '.') &&
		   parse_number(text, 1, 5, &change->week) && accept_character(text, '.') &&
		   parse_number(text, 0, 6, &change->weekday) &&
		   (!accept_character(text, '/') || parse_time(text, &change->time));
}

/* Such as "PST8PDT,M3.2.0,M11.1.0", whose offsets count westwards. */
static bool
parse_rule(OrcZone *zone, const char *text)
{
	int32 west;

	if (!accept_character(&text, '\n') || !skip_abbreviation(&text) || !parse_time(&text, &west))
		return false;
	zone->standard_offset = -west;
	zone->has_summer = skip_abbreviation(&text);
	if (!zone->has_summer)
		return *text == '\n';
	west -= HOUR;
	if (*text != ',' && !parse_time(&text, &west))
		return false;
	zone->summer_offset = -west;
	return parse_change(&text, &zone->summer_start) && parse_change(&text, &zone->summer_end);
}

static uint32
read_uint32(ByteReader *reader)
{
	return pg_ntoh32((uint32) byte_reader_uint(reader, 4));
}

static ZoneHeader
read_header(ByteReader *reader)
{
	ZoneHeader header;

	byte_reader_take(reader, 20);
	header.indicator_count = read_uint32(reader);
	header.indicator_count += read_uint32(reader);
	header.leap_count = read_uint32(reader);
	header.change_count = read_uint32(reader);
	header.type_count = read_uint32(reader);
	header.abbreviation_length = read_uint32(reader);
	return header;
}

/* The data that follows a header, in which a time takes `width` bytes. */
static ByteReader
take_data(ByteReader *reader, ZoneHeader header, int width)
{
	uint64 length = header.change_count * (width + 1) + header.type_count * TYPE_LENGTH +
					header.abbreviation_length + header.leap_count * (width + 4) +
					header.indicator_count;

	return byte_reader(byte_reader_take(reader, length), reader->what);
}

/* The file holds its data twice: with times of 32 bits, and of 64. */
static bool
parse_file(OrcZone *zone, Bytes file)
{
	ByteReader reader = byte_reader(file, "time zone file");
	ZoneHeader header;
	ByteReader data;
	Bytes types;

	if (!bytes_start_with(file, bytes_of_string("TZif")))
		return false;
	take_data(&reader, read_header(&reader), 4);
	header = read_header(&reader);
	data = take_data(&reader, header, 8);
	zone->change_count = (int) header.change_count;
	zone->changes = palloc(sizeof(int64) * zone->change_count);
	zone->offsets = palloc(sizeof(int32) * zone->change_count);
	for (int i = 0; i < zone->change_count; i++)
		zone->changes[i] = (int64) pg_ntoh64(byte_reader_uint(&data, 8));
	types = byte_reader_take(&data, zone->change_count);
	for (int i = 0; i < zone->change_count; i++)
	{
		ByteReader type = data;

		byte_reader_take(&type, i > 0 ? types.data[i - 1] * TYPE_LENGTH : 0);
		zone->offsets[i] = (int32) read_uint32(&type);
	}
	return parse_rule(zone, bytes_to_string(byte_reader_take(&reader, byte_reader_left(&reader))));
}

/* Empty if there is none.  The name comes from a data file, so it must not leave the directory. */
static Bytes
read_zone_file(const char *name)
{
	uint8 *content = palloc(MAX_FILE_LENGTH);
	ssize_t length;
	int descriptor;

	if (name[0] < 'A' || name[0] > 'Z' || name[strspn(name, LETTERS DIGITS "/_+-")] != '\0')
		return bytes_make(NULL, 0);
	descriptor = open(psprintf("%s/%s", ZONE_DIRECTORY, name), O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return bytes_make(NULL, 0);
	length = read(descriptor, content, MAX_FILE_LENGTH);
	close(descriptor);
	return bytes_make(content, Max(length, 0));
}

/* Java's name for a fixed offset, such as "GMT+08:00". */
static bool
parse_fixed_offset(OrcZone *zone, const char *name)
{
	if (strncmp(name, "GMT", 3) != 0 && strncmp(name, "UTC", 3) != 0)
		return false;
	name += 3;
	return parse_time(&name, &zone->standard_offset) && *name == '\0';
}

OrcZone *
orc_zone_load(Bytes name, bool as_java)
{
	OrcZone *zone = palloc0(sizeof(OrcZone));
	const char *text = name.length <= MAX_NAME_LENGTH ? bytes_to_string(name) : "";

	zone->as_java = as_java;
	if (!parse_fixed_offset(zone, text) && !parse_file(zone, read_zone_file(text)))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("ORC timestamps were written in the unknown time zone \"%s\"",
				   error_printable((const char *) name.data, name.length)),
			errhint(
				"Install the tzdata package, and tzdata-legacy if there is one, on the database server."));
	return zone;
}

static int64
change_instant(YearlyChange change, int64 year, int32 offset_before)
{
	const int weekday_of_day_0 = 4;
	int64 first = civil_to_days((CivilDate){year, change.month, 1});
	int64 next_month =
		civil_to_days((CivilDate){year + change.month / 12, change.month % 12 + 1, 1});
	int64 distance = change.weekday - weekday_of_day_0 - first;
	int64 day = first + distance + 7 * (change.week - 1 - floor_divide(distance, 7));

	return (day < next_month ? day : day - 7) * DAY + change.time - offset_before;
}

/* Narrows what is known about `instant` by a change to `offset`. */
static void
note_change(OrcZone *zone, int64 instant, int64 change, int32 offset)
{
	if (change > instant)
		zone->known_until = Min(zone->known_until, change);
	else if (change >= zone->known_from)
	{
		zone->known_from = change;
		zone->known_offset = offset;
	}
}

static void
apply_rule(OrcZone *zone, int64 instant)
{
	int64 this_year = civil_from_days(floor_divide(instant, DAY)).year;
	int64 last_listed = zone->known_from;

	zone->known_offset = zone->standard_offset;
	if (!zone->has_summer)
		return;
	zone->known_from = PG_INT64_MIN;
	for (int64 year = this_year - 1; year <= this_year + 1; year++)
	{
		note_change(zone, instant, change_instant(zone->summer_start, year, zone->standard_offset),
					zone->summer_offset);
		note_change(zone, instant, change_instant(zone->summer_end, year, zone->summer_offset),
					zone->standard_offset);
	}
	zone->known_from = Max(zone->known_from, last_listed);
}

static void
find_offset(OrcZone *zone, int64 instant)
{
	int low = 0;
	int high = zone->change_count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (zone->changes[middle] <= instant)
			low = middle + 1;
		else
			high = middle;
	}
	zone->known_from = low > 0 ? zone->changes[low - 1] : PG_INT64_MIN;
	zone->known_until = low < zone->change_count ? zone->changes[low] : PG_INT64_MAX;
	if (low < zone->change_count)
		zone->known_offset = zone->offsets[low];
	else
		apply_rule(zone, instant);
}

int32
orc_zone_offset(OrcZone *zone, int64 instant)
{
	if (zone->as_java && instant < START_OF_1900)
		return zone->standard_offset;
	if (instant < zone->known_from || instant >= zone->known_until)
		find_offset(zone, instant);
	return zone->known_offset;
}
