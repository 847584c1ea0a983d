// Turns what the server tells of its work into runs of the history. All of it happens after the reply.
import { z } from 'zod';
import type { NoteRequest } from '../../protocol/calls.js';
import type { Exchange, Observer } from '../../protocol/observer.js';
import type { Report } from '../../protocol/report.js';
import { type Fragment, shapeOfFragment } from '../../translate/fragment.js';
import { outcomeOf } from '../outcome.js';
import type { History } from './history.js';
import { durationOf } from './record.js';

/** Only these members are read, since the request may have been declined for the others. */
const asked = z.object({
  statement: z.string().optional(),
  fragment: z.string().optional(),
  explain: z.unknown().optional(),
});

function read(request: string): z.infer<typeof asked> {
  try {
    return asked.parse(JSON.parse(request));
  } catch {
    return {};
  }
}

export class Recorder implements Observer {
  constructor(private readonly history: History) {}

  wantsProfile({ shape }: Fragment): boolean {
    return shape !== undefined && this.history.claimProfile(shape);
  }

  receive(report: Report, { fragment: { shape } }: { readonly fragment: Fragment }): void {
    if (shape) this.history.add(shape, { outcome: 'answered', ms: durationOf(report), report });
  }

  note({ fragment, planning, reason }: NoteRequest): void {
    const shape = shapeOfFragment(fragment);
    if (shape)
      this.history.add(shape, planning ? { outcome: 'declined', reason } : { outcome: 'fallback', ms: 0, reason });
  }

  observe(exchange: Exchange): void {
    const ending = outcomeOf(exchange);
    if (ending.outcome === 'answered') return;
    const { call, request, ms } = exchange;
    const { statement, fragment, explain } = read(request);
    if (call === 'plan') {
      if (ending.outcome === 'declined' && statement !== undefined && !explain)
        this.history.add({ statement, above: [] }, ending);
      return;
    }
    const shape = fragment === undefined ? undefined : shapeOfFragment(fragment);
    if (!shape) return;
    this.history.add(
      shape,
      'reason' in ending ? { outcome: 'fallback', ms, reason: ending.reason } : { outcome: 'cancelled', ms },
    );
  }
}
