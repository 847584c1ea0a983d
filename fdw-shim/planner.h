/*
 * planner.h
 *	  The planner hook.
 */
#ifndef SIFT_PLANNER_H
#define SIFT_PLANNER_H

extern void sift_init_planner(void);

#endif							/* SIFT_PLANNER_H */
