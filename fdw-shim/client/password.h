/*
 * password.h
 *	  The secret that the shim and the server prove to each other.
 */
#ifndef SIFT_PASSWORD_H
#define SIFT_PASSWORD_H

extern char *sift_derive_password(Oid server, const char **why_not);

#endif							/* SIFT_PASSWORD_H */
