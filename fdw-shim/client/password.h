/*
 * password.h
 *	  The secret that the shim and the server prove to each other.
 */
#ifndef SIFT_PASSWORD_H
#define SIFT_PASSWORD_H

/*
 * The password for this foreign server in this database, as 64 hexadecimal
 * digits in the current memory context.  If there is none, returns NULL and
 * sets *why_not to a constant sentence.  It checks no privilege.
 */
extern char *sift_derive_password(Oid server, const char **why_not);

#endif							/* SIFT_PASSWORD_H */
