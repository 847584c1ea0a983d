// The thread that works on large queries; see translator.ts.
import { parentPort } from 'node:worker_threads';
import { ZodError } from 'zod';
import { Decline } from '../kernels/decline.js';
import type { Reason } from '../protocol/reasons.js';
import { TASKS, type TaskName } from './requests.js';

export interface Question {
  readonly task: TaskName;
  readonly text: string;
}

/** An error loses its class between threads, so each one whose class matters is a kind of its own. */
export type Answer =
  | { readonly kind: 'done'; readonly result: unknown }
  | { readonly kind: 'declined'; readonly reason: Reason }
  | { readonly kind: 'invalid' }
  | { readonly kind: 'failed'; readonly error: unknown };

function answer({ task, text }: Question): Answer {
  try {
    return { kind: 'done', result: TASKS[task](text) };
  } catch (error) {
    if (error instanceof Decline) return { kind: 'declined', reason: error.reason };
    return error instanceof ZodError ? { kind: 'invalid' } : { kind: 'failed', error };
  }
}

parentPort?.on('message', (question: Question) => parentPort?.postMessage(answer(question)));
