/*
 * timeout.h
 *	  Keeping the time spent on sift out of statement_timeout.
 */
#ifndef SIFT_TIMEOUT_H
#define SIFT_TIMEOUT_H

#include "datatype/timestamp.h"

/* Bracket sift's work for a statement.  They do not nest, and do nothing without a statement_timeout. */
extern void sift_pause_statement_timeout(void);
extern void sift_resume_statement_timeout(void);

/* When the work must give way to the normal plan; DT_NOEND if there is no statement_timeout. */
extern TimestampTz sift_deadline(void);

/* Ends the attempt in progress once that time has come. */
extern void sift_check_deadline(void);

/* How long to bear with a silent server: "usual", or less under a short statement_timeout. */
extern int	sift_silence_limit_ms(int usual_ms);

#endif							/* SIFT_TIMEOUT_H */
