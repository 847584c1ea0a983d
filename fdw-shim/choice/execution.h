/*
 * execution.h
 *	  Following a statement's route as it starts, and timing it.
 */
#ifndef SIFT_EXECUTION_H
#define SIFT_EXECUTION_H

#include "route.h"

extern void sift_init_execution(void);
extern void sift_note_offer(const SiftFingerprint *print, double ms);
extern bool sift_needs_both_plans(const SiftFingerprint *print);
extern const SiftRoute *sift_current_route(void);
extern void sift_note_server_work(double ms);
extern void sift_note_fallback(const SiftReason *reason, double ms);

#endif							/* SIFT_EXECUTION_H */
