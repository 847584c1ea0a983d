/*
 * session_settings.h
 *	  Noticing that a session's settings have changed.
 */
#ifndef SIFT_SESSION_SETTINGS_H
#define SIFT_SESSION_SETTINGS_H

/* Differs once the current user does, or any setting that the session can have changed.  Allocates nothing. */
extern uint64 sift_hash_session_settings(void);

#endif							/* SIFT_SESSION_SETTINGS_H */
