/*
 * endpoint.h
 *	  Where the server is, as libpq's connection parameters.
 */
#ifndef SIFT_ENDPOINT_H
#define SIFT_ENDPOINT_H

/* Catches up with the catalog, and says whether the parameters changed. */
extern bool sift_refresh_endpoint(void);

extern const char *const sift_endpoint_keywords[];
extern const char *const *sift_endpoint_values(void);

/* NULL under TLS, where libpq has the password and insists on SCRAM by itself. */
extern const char *sift_endpoint_password(void);

#endif							/* SIFT_ENDPOINT_H */
