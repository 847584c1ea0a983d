/*
 * plan_memo.h
 *	  The server's latest replies to plan calls.
 */
#ifndef SIFT_PLAN_MEMO_H
#define SIFT_PLAN_MEMO_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* The reply to a plan call, which may be one that this backend got before. */
extern JsonbContainer *sift_ask_plan(StringInfo request);

#endif							/* SIFT_PLAN_MEMO_H */
