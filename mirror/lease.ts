// Counts the users of something in DuckDB, such as a table or an attached file, so that it lasts as long as any needs it.

export interface Lease {
  /** Another lease on the same thing, which is released separately. This one must not have been released. */
  share(): Lease;
  /** Does nothing the second time. */
  release(): void;
}

/** The first lease on something. `onLastRelease` is called once it and all that were shared from it are released. */
export function firstLease(onLastRelease: () => void): Lease {
  let holders = 0;
  const next = (): Lease => {
    let isHeld = true;
    holders++;
    const release = (): void => {
      if (isHeld && --holders === 0) onLastRelease();
      isHeld = false;
    };
    return { share: next, release };
  };
  return next();
}
