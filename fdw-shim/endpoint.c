/*
 * endpoint.c
 *	  Where the server is: foreign server "sift" and its PUBLIC user mapping.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "attempt.h"
#include "endpoint.h"
#include "foreign.h"

const char *const sift_endpoint_keywords[] = {"host", "port", "sslmode", "password", "user", "dbname", "gssencmode", NULL};

static char *values[lengthof(sift_endpoint_keywords)];
static bool stale = true;

static void
mark_stale(Datum arg, int cache, uint32 hash)
{
	stale = true;
}

/* libpq takes an empty value for an absent one. */
static bool
set_value(int index, const char *value)
{
	char	   *old = values[index];

	if (value == NULL)
		value = "";
	if (old != NULL && strcmp(old, value) == 0)
		return false;
	values[index] = MemoryContextStrdup(TopMemoryContext, value);
	if (old != NULL)
		pfree(old);
	return true;
}

static bool
read_values(Oid server)
{
	List	   *options = GetForeignServer(server)->options;
	const char *host = sift_find_option(options, "host");
	const char *port = sift_find_option(options, "port");
	bool		changed = false;
	int			next = 0;

	/* Without a port, libpq would offer the password to PostgreSQL's own. */
	if (port == NULL ||
		!SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid), ObjectIdGetDatum(server)))
		sift_decline("unavailable", "foreign server \"sift\" has no port or no PUBLIC user mapping; run sift init");

	changed |= set_value(next++, host ? host : "127.0.0.1");
	changed |= set_value(next++, port);
	changed |= set_value(next++, sift_find_option(options, "sslmode"));
	changed |= set_value(next++, sift_find_option(GetUserMapping(InvalidOid, server)->options, "password"));
	changed |= set_value(next++, "sift");
	changed |= set_value(next++, get_database_name(MyDatabaseId));
	changed |= set_value(next++, "disable");
	return changed;
}

bool
sift_refresh_endpoint(void)
{
	static bool watching = false;
	bool		changed;

	if (!stale)
		return false;
	if (!watching)
	{
		CacheRegisterSyscacheCallback(FOREIGNSERVEROID, mark_stale, 0);
		CacheRegisterSyscacheCallback(USERMAPPINGOID, mark_stale, 0);
		watching = true;
	}
	changed = read_values(sift_server_oid());
	stale = false;
	return changed;
}

const char *const *
sift_endpoint_values(void)
{
	return (const char *const *) values;
}
