/*
 * client.h
 *	  The backend's connection to the server; see protocol/calls.ts.
 */
#ifndef SIFT_CLIENT_H
#define SIFT_CLIENT_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "attempt.h"

/* Every call names it, and a server of any other declines. */
extern const char *const sift_version;

typedef enum SiftCall
{
	SIFT_CALL_PLAN,
	SIFT_CALL_RUN,
	SIFT_CALL_RESUME
} SiftCall;

/*
 * sift_attempt() for work that makes calls.  The connection belongs to that
 * work until it ends, and is closed if it ends in the middle of an exchange.
 * The time does not count toward statement_timeout; see timeout.c.
 */
extern const SiftReason *sift_attempt_with_server(SiftWork work, void *arg);
extern bool sift_client_is_busy(void);

/* Sends a request and its attachments (StringInfos); returns the reply's JSON. */
extern char *sift_call(SiftCall call, StringInfo request, List *attachments);

/* Appends the next chunk of the reply's body.  False once there is no more. */
extern bool sift_receive(StringInfo body);

/* After the last reply of an exchange, with its body read to the end. */
extern void sift_end_exchange(void);

#endif							/* SIFT_CLIENT_H */
