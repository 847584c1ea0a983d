/*
 * clock.h
 *	  Measuring time in milliseconds.  All of it is safe in a signal handler.
 */
#ifndef SIFT_CLOCK_H
#define SIFT_CLOCK_H

#include <sys/resource.h>
#include <time.h>

/* This process's clocks at one moment, or the sum of some differences between two. */
typedef struct SiftUsage
{
	double		wall_ms;
	double		cpu_ms;
	long		disk_reads;		/* those that the operating system's cache could not serve */
} SiftUsage;

/* Only differences between its values mean anything. */
static inline double
sift_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline SiftUsage
sift_read_usage(void)
{
	struct rusage used;

	getrusage(RUSAGE_SELF, &used);
	return (SiftUsage) {sift_now_ms(),
		(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3,
	used.ru_inblock};
}

/* Adds to "spent" what has been used since "start". */
static inline SiftUsage
sift_add_usage(SiftUsage spent, SiftUsage start)
{
	SiftUsage	now = sift_read_usage();

	return (SiftUsage) {spent.wall_ms + now.wall_ms - start.wall_ms, spent.cpu_ms + now.cpu_ms - start.cpu_ms,
	spent.disk_reads + now.disk_reads - start.disk_reads};
}

/*
 * How long a normal plan without workers has taken.  A busy machine or a slow
 * client stretches a quick plan's elapsed time, and would send it to a server
 * that is just as busy.  So this is its CPU time, unless it waited for a disk.
 */
static inline double
sift_working_ms(SiftUsage spent)
{
	return spent.disk_reads > 0 ? spent.wall_ms : spent.cpu_ms;
}

#endif							/* SIFT_CLOCK_H */
