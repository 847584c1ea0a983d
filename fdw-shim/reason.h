/*
 * reason.h
 *	  Why work is left to PostgreSQL.  The codes are defined in
 *	  protocol/reasons.ts.
 */
#ifndef SIFT_REASON_H
#define SIFT_REASON_H

#define SIFT_REASON(symbol, name, transient) symbol,
typedef enum SiftReasonCode
{
#include "reason_list.h"
} SiftReasonCode;
#undef SIFT_REASON

typedef struct SiftReason
{
	SiftReasonCode code;
	const char *message;		/* users see it, so it never quotes a row */
} SiftReason;

extern const SiftReason *sift_make_reason(SiftReasonCode code, const char *message);
extern const char *sift_reason_name(SiftReasonCode code);
extern bool sift_find_reason_code(const char *name, SiftReasonCode *code);
extern bool sift_reason_is_transient(SiftReasonCode code);

#endif							/* SIFT_REASON_H */
