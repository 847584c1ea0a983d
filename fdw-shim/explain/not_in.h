/*
 * not_in.h
 *	  NOT IN (SELECT ...) as NOT EXISTS, where that gives the same rows.
 */
#ifndef SIFT_NOT_IN_H
#define SIFT_NOT_IN_H

extern char *sift_rewrite_not_in(const char *sql, const char **kept);

#endif							/* SIFT_NOT_IN_H */
