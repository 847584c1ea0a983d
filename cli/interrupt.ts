// Turns Ctrl-C and SIGTERM into an AbortSignal.

/** Aborts on Ctrl-C or SIGTERM, so that the command can tidy up. The same signal again ends it at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort(new Error('interrupted')));
  return controller.signal;
}
