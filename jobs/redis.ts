// One process's connection to Redis. It reconnects for ever, and keeps its password out of the log.
import { Redis } from 'ioredis';
import { failureEvent, type JobEventHandler } from './events.js';

const LONGEST_RETRY_MS = 2000;
const ANSWER_MS = 3000;

/** Masks the URL's password in a message. Redis itself can echo it, in an error about the command that carried it. */
export function withoutPassword(message: string, url: string): string {
  const { password, searchParams } = new URL(url);
  const forms = [password, new URLSearchParams(`p=${password.replaceAll('+', '%2B')}`).get('p')];
  return [...forms, searchParams.get('password')].reduce<string>(
    (text, secret) => (secret ? text.replaceAll(secret, '***') : text),
    message,
  );
}

/** Rejects if Redis does not answer soon. By itself, a command waits until a lost connection comes back. */
export function withTimeout<T>(command: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('no answer')), ANSWER_MS);
    command.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export class RedisConnection {
  readonly redis: Redis;
  readonly #reported: Set<string> = new Set();

  constructor(
    private readonly url: string,
    private readonly report: JobEventHandler,
  ) {
    this.redis = new Redis(url, {
      maxRetriesPerRequest: null,
      retryStrategy: (attempt: number): number => Math.min(attempt * 100, LONGEST_RETRY_MS),
      // READONLY means that a failover has made this server a replica. A new connection reaches the new primary.
      reconnectOnError: ({ message }: Error): boolean => message.startsWith('READONLY'),
    });
    this.redis.on('error', this.reportError);
  }

  /** Reports each distinct message only once, until `forgetErrors` is called. */
  readonly reportError = (error: unknown): void => {
    const message = `Redis: ${withoutPassword(failureEvent(error).message, this.url)}`;
    if (!this.#reported.has(message)) this.report({ kind: 'failed', message });
    this.#reported.add(message);
  };

  forgetErrors(): void {
    this.#reported.clear();
  }

  get isUp(): boolean {
    return this.redis.status === 'ready';
  }
}
