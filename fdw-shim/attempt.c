/*
 * attempt.c
 *	  Work that may fail without failing the query.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/resowner.h"

#include "attempt.h"

/* Marks the errors whose message is a reason, with its code as the detail. */
#define ERRCODE_SIFT_DECLINED MAKE_SQLSTATE('H','V','S','F','T')

static bool suspended = false;

void
sift_decline(SiftReasonCode code, const char *format,...)
{
	char		message[1024];
	va_list		args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	ereport(ERROR,
			(errcode(ERRCODE_SIFT_DECLINED),
			 errmsg_internal("%s", message),
			 errdetail_internal("%s", sift_reason_name(code))));
}

void
sift_reject_reply(const char *fault)
{
	sift_decline(SIFT_REASON_BAD_REPLY, "the sift server's reply was refused: %s", fault);
}

/* Another error's text may quote a row that the user is not allowed to see. */
static const SiftReason *
reason_for(ErrorData *error)
{
	const SiftReason *reason;
	SiftReasonCode code;

	if (error->sqlerrcode == ERRCODE_SIFT_DECLINED && error->detail != NULL && sift_find_reason_code(error->detail, &code))
		reason = sift_make_reason(code, pstrdup(error->message));
	else
		reason = sift_make_reason(SIFT_REASON_POSTGRES_ERROR,
								  psprintf("PostgreSQL raised SQLSTATE %s in %s while working for sift",
										   unpack_sql_state(error->sqlerrcode),
										   error->funcname ? error->funcname : "a function"));
	FreeErrorData(error);
	return reason;
}

void
sift_suspend_attempt(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (!RecoveryInProgress())
		return;
	ReleaseCurrentSubTransaction();
	suspended = true;
	MemoryContextSwitchTo(context);
}

void
sift_resume_attempt(void)
{
	MemoryContext context = CurrentMemoryContext;

	if (!suspended)
		return;
	/* A cancel for a conflict must not be raised where it would be caught. */
	CHECK_FOR_INTERRUPTS();
	BeginInternalSubTransaction(NULL);
	suspended = false;
	MemoryContextSwitchTo(context);
}

const SiftReason *
sift_attempt(SiftWork work, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData  *volatile error = NULL;
	volatile int parallel_levels = 0;
	volatile bool throw_on = false;
	bool		exit_on_error = ExitOnAnyError;

	/*
	 * Parallel mode forbids subtransactions, and a Gather in the unrun child
	 * is enough to be in it.  While no worker shares our state, it protects
	 * nothing and can be left for a while.
	 */
	if (IsParallelWorker() || ParallelContextActive())
		return sift_make_reason(SIFT_REASON_PARALLEL, "parallel workers are already running for this statement");
	for (; IsInParallelMode(); parallel_levels++)
		ExitParallelMode();

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);

	/* Under exit_on_error, PostgreSQL would end the session instead of letting us catch the error. */
	ExitOnAnyError = false;
	PG_TRY();
	{
		work(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		throw_on = error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
			(suspended && error->sqlerrcode != ERRCODE_SIFT_DECLINED);
		if (!suspended)
			RollbackAndReleaseCurrentSubTransaction();
		suspended = false;
	}
	PG_END_TRY();
	ExitOnAnyError = exit_on_error;
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	for (; parallel_levels > 0; parallel_levels--)
		EnterParallelMode();

	if (error == NULL)
		return NULL;
	if (throw_on && ExitOnAnyError)
		ThrowErrorData(error);
	if (throw_on)
		ReThrowError(error);
	return reason_for(error);
}
