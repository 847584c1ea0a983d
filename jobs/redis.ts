// One process's connection to Redis, which it keeps trying to make and never names in a log.
import { Redis } from 'ioredis';
import { failure, type Report } from './events.js';

const LONGEST_RETRY_MS = 2000;
const ANSWER_MS = 3000;

/** The server itself can echo a password, in an error about the command that carried it. */
export function withoutPassword(message: string, url: string): string {
  const { password, searchParams } = new URL(url);
  const forms = [password, new URLSearchParams(`p=${password.replaceAll('+', '%2B')}`).get('p')];
  return [...forms, searchParams.get('password')].reduce<string>(
    (text, secret) => (secret ? text.replaceAll(secret, '***') : text),
    message,
  );
}

/** Commands wait for a lost connection to come back, which the caller cannot always do. */
export function promptly<T>(command: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('no answer')), ANSWER_MS);
    command.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export class Link {
  readonly redis: Redis;
  readonly #reported: Set<string> = new Set();

  constructor(
    private readonly url: string,
    private readonly report: Report,
  ) {
    this.redis = new Redis(url, {
      maxRetriesPerRequest: null,
      retryStrategy: (attempt: number): number => Math.min(attempt * 100, LONGEST_RETRY_MS),
      // After a failover, the name leads to the new primary.
      reconnectOnError: ({ message }: Error): boolean => message.startsWith('READONLY'),
    });
    this.redis.on('error', this.complain);
  }

  /** Reports each trouble once, until `recovered`. */
  readonly complain = (error: unknown): void => {
    const message = `Redis: ${withoutPassword(failure(error).message, this.url)}`;
    if (!this.#reported.has(message)) this.report({ kind: 'failed', message });
    this.#reported.add(message);
  };

  recovered(): void {
    this.#reported.clear();
  }

  get isUp(): boolean {
    return this.redis.status === 'ready';
  }
}
