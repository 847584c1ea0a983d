/*
 * role.h
 *	  Running code as another role.
 */
#ifndef SIFT_ROLE_H
#define SIFT_ROLE_H

typedef struct SiftSavedRole
{
	Oid			user;
	int			security_context;
	int			guc_level;
} SiftSavedRole;

extern SiftSavedRole sift_become_owner(Oid relid);
extern SiftSavedRole sift_become_superuser(void);
extern void sift_restore_role(SiftSavedRole saved);

#endif							/* SIFT_ROLE_H */
