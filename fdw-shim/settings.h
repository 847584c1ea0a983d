/*
 * settings.h
 *	  The settings that steer planning.
 */
#ifndef SIFT_SETTINGS_H
#define SIFT_SETTINGS_H

typedef enum SiftOnDecline
{
	SIFT_ON_DECLINE_FALLBACK,
	SIFT_ON_DECLINE_WARN,
	SIFT_ON_DECLINE_ERROR
} SiftOnDecline;

extern bool sift_enabled;
extern bool sift_transparent;
extern double sift_min_cost;
extern int	sift_on_decline;
extern bool sift_result_cache;

extern void sift_watch_row_security(void);
extern void sift_init_settings(void);

#endif							/* SIFT_SETTINGS_H */
