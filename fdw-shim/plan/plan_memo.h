/*
 * plan_memo.h
 *	  The server's latest replies to plan calls.
 */
#ifndef SIFT_PLAN_MEMO_H
#define SIFT_PLAN_MEMO_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

extern JsonbContainer *sift_ask_plan(StringInfo request);

#endif							/* SIFT_PLAN_MEMO_H */
