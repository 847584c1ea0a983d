/*
 * target_srf.h
 *	  Moving a set-returning function from the select list into FROM.
 */
#ifndef SIFT_TARGET_SRF_H
#define SIFT_TARGET_SRF_H

#include "nodes/parsenodes.h"

extern void sift_move_target_srf(Query *query);

#endif							/* SIFT_TARGET_SRF_H */
