/*
 * clock.h
 *	  Measuring time in milliseconds.
 */
#ifndef SIFT_CLOCK_H
#define SIFT_CLOCK_H

#include <time.h>

static inline double
sift_read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Only differences between its values mean anything. */
#define sift_now_ms() sift_read_clock(CLOCK_MONOTONIC)

#endif							/* SIFT_CLOCK_H */
