/*
 * settings.c
 *	  The settings that steer planning.
 *
 * Cached plans take no notice of settings, so each change discards them.
 */
#include "postgres.h"

#include <float.h>

#include "utils/guc.h"
#include "utils/plancache.h"

#include "settings.h"

/* About 5 ms of scanning, a few times what it takes to ask the server. */
#define DEFAULT_MIN_COST 1000.0

bool		sift_enabled = true;
bool		sift_transparent = false;
double		sift_min_cost = DEFAULT_MIN_COST;
int			sift_on_decline = SIFT_ON_DECLINE_FALLBACK;
bool		sift_result_cache = true;

static const struct config_enum_entry on_decline_options[] = {
	{"fallback", SIFT_ON_DECLINE_FALLBACK, false},
	{"warn", SIFT_ON_DECLINE_WARN, false},
	{"error", SIFT_ON_DECLINE_ERROR, false},
	{NULL, 0, false}
};

static void
assign_enabled(bool value, void *extra)
{
	if (value != sift_enabled)
		ResetPlanCache();
}

static void
assign_transparent(bool value, void *extra)
{
	if (value != sift_transparent)
		ResetPlanCache();
}

static void
assign_min_cost(double value, void *extra)
{
	if (value != sift_min_cost)
		ResetPlanCache();
}

static void
assign_on_decline(int value, void *extra)
{
	if (value != sift_on_decline)
		ResetPlanCache();
}

void
sift_init_settings(void)
{
	DefineCustomBoolVariable("sift.enabled",
							 "Lets queries run in DuckDB.",
							 "When off, every query uses the normal plan.",
							 &sift_enabled, true,
							 PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled, NULL);
	DefineCustomBoolVariable("sift.transparent",
							 "Accelerates queries that name the heap tables too.",
							 "When off, only queries on sift's foreign tables are candidates.",
							 &sift_transparent, false,
							 PGC_USERSET, GUC_EXPLAIN, NULL, assign_transparent, NULL);
	DefineCustomRealVariable("sift.min_cost",
							 "A normal plan cheaper than this is kept without asking the server.",
							 "0 pushes all that can be pushed, whether or not it pays.",
							 &sift_min_cost, DEFAULT_MIN_COST, 0, DBL_MAX,
							 PGC_USERSET, GUC_EXPLAIN, NULL, assign_min_cost, NULL);
	DefineCustomEnumVariable("sift.on_decline",
							 "What to do when a candidate query cannot run in DuckDB.",
							 NULL,
							 &sift_on_decline, SIFT_ON_DECLINE_FALLBACK, on_decline_options,
							 PGC_USERSET, 0, NULL, assign_on_decline, NULL);
	DefineCustomBoolVariable("sift.result_cache",
							 "Allows the server to answer from results that it has kept.",
							 NULL,
							 &sift_result_cache, true,
							 PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
}
