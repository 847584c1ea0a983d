// Answers one backend's calls.
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { ZodError } from 'zod';
import { Decline } from '../kernels/decline.js';
import { type Reason, type Reply, type RunRequest, request as requestSchema } from '../protocol/calls.js';
import type { Workload } from '../sidecars/workload.js';
import { chooseCuts } from '../translate/cut.js';
import { type Fragment, parseFragment } from '../translate/fragment.js';
import type { Call, Peer } from './peer.js';
import type { AskPostgres } from './preparation.js';
import { type Outcome, runFragment } from './run.js';
import { StatementFailure } from './statements.js';
import { ProtocolError } from './wire.js';
import type { Workspaces } from './workspaces.js';

/** In characters of the keys, which the values are proportional to. */
const CACHE_SIZE: number = 16 * 2 ** 20;

function cacheOf<T extends object>(): LRUCache<string, T> {
  return new LRUCache<string, T>({ maxSize: CACHE_SIZE, sizeCalculation: (_, key) => key.length + 1 });
}

function reasonFor(error: unknown): Reason {
  if (error instanceof Decline) return error.reason;
  if (error instanceof StatementFailure) return { code: 'raised', message: `DuckDB stopped with: ${error.kind}` };
  if (error instanceof ZodError) {
    return { code: 'version', message: 'the server does not understand the shim; are they of the same version?' };
  }
  return { code: 'internal', message: 'the server failed; see its log' };
}

export class Service {
  // Both hold pure functions of their keys, so nothing in them can go stale.
  private readonly plans: LRUCache<string, Reply> = cacheOf();
  private readonly fragments: LRUCache<string, Fragment> = cacheOf();

  constructor(
    private readonly workspaces: Workspaces,
    private readonly workload: Workload,
    private readonly log: Logger,
  ) {}

  async serve(peer: Peer): Promise<void> {
    for (let call = await peer.nextCall(); call; call = await peer.nextCall()) {
      try {
        await this.answer(peer, call);
      } catch (error) {
        if (peer.gone.aborted || error instanceof ProtocolError) throw error;
        await peer.reply({ reply: 'declined', reason: this.report(error) });
      }
    }
  }

  private report(error: unknown): Reason {
    const reason = reasonFor(error);
    if (reason.code === 'internal' || reason.code === 'version') this.log.error(error, reason.message);
    return reason;
  }

  private async answer(peer: Peer, call: Call): Promise<void> {
    const known = this.plans.get(call.request);
    if (known) return peer.reply(known);
    const request = requestSchema.parse(JSON.parse(call.request));
    switch (request.call) {
      case 'plan': {
        const reply: Reply = { reply: 'plan', ...chooseCuts(request.query, request.forced) };
        this.plans.set(call.request, reply);
        return peer.reply(reply);
      }
      case 'run':
        return this.run(peer, request, call.attachments);
      case 'resume':
        throw new ProtocolError('no run is waiting for a lookup');
    }
  }

  /** The backend has its answer by now, so no trouble here may reach it. */
  private notice(outcome: Outcome): void {
    try {
      this.workload.notice(outcome);
    } catch (error) {
      this.log.warn(error, 'could not record which sidecars a query wants');
    }
  }

  private run(peer: Peer, request: RunRequest, attachments: readonly Uint8Array[]): Promise<void> {
    const fragment = this.fragments.get(request.fragment) ?? parseFragment(request.fragment);
    this.fragments.set(request.fragment, fragment);
    const askPostgres: AskPostgres = async (lookup, inputs) => {
      await peer.reply({ reply: 'lookup', lookup }, inputs);
      const call = await peer.nextCall();
      const answers = call && requestSchema.parse(JSON.parse(call.request)).call === 'resume' && call.attachments[0];
      if (!answers) throw new ProtocolError('a lookup was not answered');
      return answers;
    };
    return this.workspaces.use(async (workspace) => {
      const channel = { workspace, signal: peer.gone, log: this.log };
      const outcome = await runFragment(channel, { fragment, request, attachments, askPostgres });
      const sidecar = [...new Set(outcome.used.map(({ recipe }) => recipe.kind))].join(', ') || undefined;
      await peer.reply({ reply: 'rows', count: outcome.count, sidecar }, outcome.body).catch((error: unknown) => {
        throw new ProtocolError('a reply was cut short', { cause: error });
      });
      this.notice(outcome);
    });
  }
}
