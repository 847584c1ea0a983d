/*
 * type_digest.h
 *	  Noticing that a type's values have come to be printed in another way.
 */
#ifndef SIFT_TYPE_DIGEST_H
#define SIFT_TYPE_DIGEST_H

extern Oid	sift_inner_enum(Oid type);
extern uint64 sift_type_digest(Oid type);

#endif							/* SIFT_TYPE_DIGEST_H */
