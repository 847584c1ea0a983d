// Spreads slow work over the turns of the event loop. Node would otherwise begin every call that has arrived before it
// sent a heartbeat or answered a handshake, and a burst of calls would make the server look hung.

/** So that a flood of connections cannot keep the calls waiting for ever. */
const MOST_TURNS_YIELDED = 64;

export class Turns {
  private readonly waiters: (() => void)[] = [];
  private hasAccepted = false;
  private yielded = 0;

  /** Resolves in a turn of its own, in order of arrival. */
  take(): Promise<void> {
    return new Promise((resolve) => {
      if (this.waiters.push(resolve) === 1) setImmediate(this.giveNext);
    });
  }

  /** Node accepts one connection in each turn, so the turns are kept short while more may be waiting. */
  noteConnection(): void {
    this.hasAccepted = true;
  }

  private readonly giveNext = (): void => {
    const yields = this.hasAccepted && this.yielded < MOST_TURNS_YIELDED;
    this.hasAccepted = false;
    this.yielded = yields ? this.yielded + 1 : 0;
    if (!yields) this.waiters.shift()?.();
    if (this.waiters.length > 0) setImmediate(this.giveNext);
  };
}
