/*
 * session_settings.h
 *	  Noticing that a session's settings have changed.
 */
#ifndef SIFT_SESSION_SETTINGS_H
#define SIFT_SESSION_SETTINGS_H

extern uint64 sift_hash_session_settings(void);

#endif							/* SIFT_SESSION_SETTINGS_H */
