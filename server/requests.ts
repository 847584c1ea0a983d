// Reads a request and chooses its cuts. Other backends may be waiting meanwhile, so both are bounded.
import { Script } from 'node:vm';
import { type PlanRequest, planRequest, type Reply, type Request, request } from '../protocol/calls.js';
import { chooseCuts } from '../translate/cut.js';
import { TooComplex } from '../translate/emit/budget.js';
import { type Fragment, parseFragment } from '../translate/fragment.js';

/** A run's request holds a manifest for each partition. */
const LONGEST_REQUEST: number = 16 * 2 ** 20;
/** The shim nests 300 nodes at most, each of which takes up to three levels of JSON. */
const DEEPEST_REQUEST = 1000;
/** A timed call takes a thread of its own, which an everyday query is spared. */
const TIMED_FROM_LENGTH: number = 16 * 2 ** 10;
const LONGEST_PLANNING_MS = 1000;

const CALL: Script = new Script('work()');

/** Whether JavaScript itself ran out of stack, of string or of time. */
export function isExhaustion(error: unknown): boolean {
  if (error instanceof RangeError) return /call stack|string length/.test(error.message);
  return (error as NodeJS.ErrnoException | undefined)?.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(inner, levels - 1));
}

function readJson(text: string): unknown {
  if (text.length > LONGEST_REQUEST) throw new TooComplex();
  const value: unknown = JSON.parse(text);
  // Each level takes two brackets, so a short text cannot be too deep.
  if (text.length > 2 * DEEPEST_REQUEST && isDeeperThan(value, DEEPEST_REQUEST)) throw new TooComplex();
  return value;
}

export function parseRequest(text: string): Request {
  return request.parse(readJson(text));
}

function cutsFor({ query, forced, explain, statement }: PlanRequest): Reply {
  const chosen = chooseCuts(query, forced, explain, statement);
  return { reply: 'plan', ...chosen, ...(!explain && chosen.cuts.length > 0 && { reusable: true }) };
}

/**
 * The reply to the text of a `plan` call. The translator gives up on long SQL by itself. The time limit is for any slow
 * shape that this misses, and is safe because the translator is pure.
 */
function planReply(text: string): Reply {
  try {
    const parsed = planRequest.parse(readJson(text));
    const work = (): Reply => cutsFor(parsed);
    return text.length < TIMED_FROM_LENGTH ? work() : CALL.runInNewContext({ work }, { timeout: LONGEST_PLANNING_MS });
  } catch (error) {
    if (!(error instanceof TooComplex || isExhaustion(error))) throw error;
    return { reply: 'declined', reason: new TooComplex().reason };
  }
}

export interface TaskResults {
  readonly plan: Reply;
  readonly bind: Fragment;
}
export type TaskName = keyof TaskResults;

/** The work that any thread can do, since it takes a text and gives plain data. */
export const TASKS: { readonly [T in TaskName]: (text: string) => TaskResults[T] } = {
  plan: planReply,
  bind: parseFragment,
};
