/*
 * canonical.h
 *	  The settings under which values are printed for the server, and read back.
 */
#ifndef SIFT_CANONICAL_H
#define SIFT_CANONICAL_H

extern bool sift_is_c_locale(const char *name);
extern bool sift_is_c_utf8_locale(const char *name);
extern int	sift_begin_canonical(void);
extern void sift_end_canonical(int nestlevel);
extern bool sift_output_is_canonical(void);

#endif							/* SIFT_CANONICAL_H */
