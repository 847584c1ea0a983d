import type { Cause } from '../protocol/calls.js';
import type { Reason, ReasonCode } from '../protocol/reasons.js';
import type { NodeId } from '../protocol/tree.js';

/** Leaves the work to PostgreSQL. The message is shown to the user, so it never holds a value from a row. */
export class Decline extends Error {
  readonly reason: Reason;

  /** `node` is the expression or table at fault. */
  constructor(
    code: ReasonCode,
    message: string,
    public node?: NodeId,
  ) {
    super(message);
    this.reason = { code, message };
  }

  get blame(): Cause {
    return { ...this.reason, node: this.node };
  }
}

/** A decline from `work` is put down to this node, unless one inside it is known to be at fault. */
export function blaming<T>(node: NodeId | undefined, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof Decline) error.node ??= node;
    throw error;
  }
}
