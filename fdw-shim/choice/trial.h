/*
 * trial.h
 *	  Finding out whether the normal plan is quick, at a bounded cost.
 */
#ifndef SIFT_TRIAL_H
#define SIFT_TRIAL_H

#include "executor/execdesc.h"

extern bool sift_try_normal_plan(const QueryDesc *query, const PlannedStmt *normal, uint64 rows, double limit_ms);

#endif							/* SIFT_TRIAL_H */
