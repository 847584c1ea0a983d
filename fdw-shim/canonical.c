/*
 * canonical.c
 *	  TODO
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgtime.h"
#include "utils/array.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/pg_locale.h"
#include "utils/xml.h"

#include "canonical.h"

static void
set_temporarily(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

bool
sift_is_c_locale(const char *name)
{
	return strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0;
}

bool
sift_is_c_utf8_locale(const char *name)
{
	return pg_strcasecmp(name, "C.UTF-8") == 0 || pg_strcasecmp(name, "C.utf8") == 0;
}

/*
 * This runs for every query, so a setting is left alone where its value has
 * the canonical one's effect.  ISO dates are written and read alike under any
 * field order.
 */
int
sift_begin_canonical(void)
{
	int			nestlevel = NewGUCNestLevel();
	long		offset;

	if (DateStyle != USE_ISO_DATES)
		set_temporarily("DateStyle", "ISO, YMD");
	if (IntervalStyle != INTSTYLE_POSTGRES)
		set_temporarily("IntervalStyle", "postgres");
	if (!pg_get_timezone_offset(session_timezone, &offset) || offset != 0)
		set_temporarily("TimeZone", "UTC");
	if (extra_float_digits <= 0)
		set_temporarily("extra_float_digits", "1");
	if (bytea_output != BYTEA_OUTPUT_HEX)
		set_temporarily("bytea_output", "hex");
	if (!sift_is_c_locale(locale_monetary) && !sift_is_c_utf8_locale(locale_monetary))
		set_temporarily("lc_monetary", "C");
	if (!Array_nulls)
		set_temporarily("array_nulls", "on");
	if (xmloption != XMLOPTION_CONTENT)
		set_temporarily("xmloption", "content");
	return nestlevel;
}

void
sift_end_canonical(int nestlevel)
{
	AtEOXact_GUC(true, nestlevel);
}

bool
sift_output_is_canonical(void)
{
	return DateStyle == USE_ISO_DATES && IntervalStyle == INTSTYLE_POSTGRES &&
		extra_float_digits > 0 && bytea_output == BYTEA_OUTPUT_HEX;
}
