/*
 * module.c
 *	  What happens when a backend loads the library.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "explain.h"
#include "fallback.h"
#include "planner.h"
#include "search.h"
#include "settings.h"

PG_MODULE_MAGIC;

void		_PG_init(void);

void
_PG_init(void)
{
	sift_init_settings();
	sift_init_planner();
	sift_init_search();
	sift_init_fallback();
	sift_init_explain();

	/* Last, once every setting is defined: a misspelt one is then an error. */
	MarkGUCPrefixReserved("sift");
}
