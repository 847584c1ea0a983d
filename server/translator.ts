// Does the parts of translation that need nothing but a text: choosing a query's cuts, and binding a fragment. An
// everyday query is done at once. A large one goes to a thread, where it can hold up only other large ones.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit, { type LimitFunction } from 'p-limit';
import { ZodError } from 'zod';
import { Decline } from '../kernels/decline.js';
import { TASKS, type TaskName, type TaskResults } from './requests.js';
import type { Answer, Question } from './translator-thread.js';

/** Some 400 expressions. A shorter text takes less time to translate than the thread takes to start. */
const LARGE_TEXT: number = 64 * 2 ** 10;
/** Planning may take a second more, and the shim waits five at the most. */
const LONGEST_PLANNING_WAIT_MS = 2000;

export class Translator {
  /** Started by the first large text. */
  private thread: Worker | undefined;
  private readonly inTurn: LimitFunction = pLimit(1);
  /** By the text. Sessions that send the same one at the same time share one result. */
  private readonly pending: Map<string, Promise<unknown>> = new Map();

  /** The reply to a `plan` call. Throws Decline if the thread is busy for too long. */
  plan(request: string): Promise<TaskResults['plan']> {
    return this.perform('plan', request, LONGEST_PLANNING_WAIT_MS);
  }

  /** Each caller holds a place among the runs, which bounds how many can be ahead of it. */
  bind(fragment: string): Promise<TaskResults['bind']> {
    return this.perform('bind', fragment, Infinity);
  }

  private async perform<T extends TaskName>(task: T, text: string, longestWaitMs: number): Promise<TaskResults[T]> {
    if (text.length < LARGE_TEXT) return TASKS[task](text);
    const arrived = performance.now();
    const askInTime = (): Promise<unknown> => {
      if (performance.now() - arrived > longestWaitMs)
        throw new Decline('busy', 'the server was busy translating other large queries');
      return this.ask({ task, text });
    };
    const result = this.pending.get(text) ?? this.inTurn(askInTime).finally(() => this.pending.delete(text));
    this.pending.set(text, result);
    return result as Promise<TaskResults[T]>;
  }

  private async ask(question: Question): Promise<unknown> {
    this.thread ??= this.startThread();
    this.thread.postMessage(question);
    const [answer] = (await once(this.thread, 'message')) as [Answer];
    switch (answer.kind) {
      case 'done':
        return answer.result;
      case 'declined':
        throw new Decline(answer.reason.code, answer.reason.message);
      case 'invalid':
        throw new ZodError([]);
      case 'failed':
        throw answer.error;
    }
  }

  private startThread(): Worker {
    const thread = new Worker(new URL('./translator-thread.js', import.meta.url));
    thread.unref();
    // An answer that is nested too deeply for this thread's stack cannot be read. That fails its question as well.
    thread.on('messageerror', (error) => thread.emit('message', { kind: 'failed', error } satisfies Answer));
    // An error ends the thread, and fails the question that it had. The next question starts another.
    return thread.on('error', () => {
      this.thread = undefined;
    });
  }
}
