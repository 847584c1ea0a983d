/*
 * endpoint.h
 *	  Where the server is, as libpq's connection parameters.
 */
#ifndef SIFT_ENDPOINT_H
#define SIFT_ENDPOINT_H

extern const char *const sift_endpoint_keywords[];

extern bool sift_refresh_endpoint(void);
extern const char *const *sift_endpoint_values(void);
extern const char *sift_endpoint_password(void);

#endif							/* SIFT_ENDPOINT_H */
