/*
 * settings_use.h
 *	  Declining statements that may change a setting while they run.
 */
#ifndef SIFT_SETTINGS_USE_H
#define SIFT_SETTINGS_USE_H

#include "nodes/pg_list.h"

/* What a walk over one statement has met so far.  It starts zeroed. */
typedef struct SiftSettingsUse
{
	List	   *levels;			/* the queries around the current node */
	Oid			sets_between_rows;	/* a function that may change a setting
									 * while rows are being read */
	bool		reads_settings;
} SiftSettingsUse;

extern void sift_check_settings_use(Node *node, List *levels, SiftSettingsUse *use);

#endif							/* SIFT_SETTINGS_USE_H */
