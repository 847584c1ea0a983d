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

/*
 * For work that may run code which the relation's owner controls, such as a
 * domain's CHECK while a literal is parsed.  Raises unless the caller is a
 * superuser.  The owner's own row-security policies do not apply.
 */
extern SiftSavedRole sift_become_owner(Oid relid);

/* For the extension's own functions only, which must evaluate nothing of a user's. */
extern SiftSavedRole sift_become_superuser(void);

/* Also undoes any change of a setting.  After an error, the abort of the (sub)transaction does both. */
extern void sift_restore_role(SiftSavedRole saved);

#endif							/* SIFT_ROLE_H */
