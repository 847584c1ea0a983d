/*
 * inquiry.h
 *	  What the files behind sift.explain_why() and sift.suggest() share.
 */
#ifndef SIFT_INQUIRY_H
#define SIFT_INQUIRY_H

#include "lib/stringinfo.h"
#include "nodes/plannodes.h"

#include "reason.h"

typedef struct SiftInquiry
{
	char	   *sql;
	Query	   *query;
	bool		advises;
	PlannedStmt *normal;
	int			scans;
	List	   *causes;
	StringInfoData fragments;	/* their assessments, as JSON with commas between */
	const SiftReason *undescribed;
	StringInfoData not_in;		/* the members of a JSON object */
	char	   *assessment;		/* of the statement */
} SiftInquiry;

/* inquiry.c */
extern void sift_append_member(StringInfo json, const char *key, const char *value);
extern void sift_append_causes(StringInfo json, List *causes);

/* advice.c */
extern void sift_try_not_exists(SiftInquiry *inquiry);
extern void sift_append_assessment(StringInfo json, SiftInquiry *inquiry);

#endif							/* SIFT_INQUIRY_H */
