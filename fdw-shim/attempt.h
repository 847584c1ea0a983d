/*
 * attempt.h
 *	  Work that may fail without failing the query.
 */
#ifndef SIFT_ATTEMPT_H
#define SIFT_ATTEMPT_H

#include "reason.h"

typedef void (*SiftWork) (void *arg);

/*
 * Does the work in a subtransaction and in the caller's memory context.
 * Returns NULL, or why it failed.  Only a query cancel is thrown on.
 */
extern const SiftReason *sift_attempt(SiftWork work, void *arg);

/*
 * Bracket a long wait of the attempt in progress.  A standby resolves a
 * conflict with a subtransaction by ending the session, so there the wait is
 * outside it.  The work holds nothing but locks and memory at this point.  Any
 * error meanwhile, other than a decline, is thrown on.
 */
extern void sift_suspend_attempt(void);
extern void sift_resume_attempt(void);

/* Ends the attempt in progress with this reason. */
extern void sift_decline(SiftReasonCode code, const char *format,...)
			pg_attribute_printf(2, 3) pg_attribute_noreturn();

/* Declines because the server said something that cannot be right. */
extern void sift_reject_reply(const char *fault) pg_attribute_noreturn();

#endif							/* SIFT_ATTEMPT_H */
