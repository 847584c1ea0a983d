// A throw-away Redis that keeps nothing on disk.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { freePort } from './port.js';

/** Ends Redis when its input closes, which happens however this process ends. */
const WATCHED = 'redis-server "$@" & read -r _; kill -KILL $!; wait';

export class RedisServer {
  readonly password: string = randomBytes(16).toString('hex');
  #shell: ChildProcess | undefined;

  private constructor(readonly port: number) {}

  /** Creates the server without starting it. */
  static async create(): Promise<RedisServer> {
    return new RedisServer(await freePort());
  }

  get url(): string {
    return `redis://:${this.password}@127.0.0.1:${this.port}`;
  }

  async start(): Promise<void> {
    const settings = { bind: '127.0.0.1', port: String(this.port), save: '', requirepass: this.password };
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
    const shell = spawn('sh', ['-c', WATCHED, 'sh', ...args], { cwd: tmpdir() });
    this.#shell = shell;
    await new Promise<void>((resolve, reject) => {
      shell.stdout.on('data', (text) => /Ready to accept/.test(text) && resolve());
      shell.stderr.on('data', (text) => reject(new Error(`${text}Run \`npm run setup\`.`)));
    });
  }

  async kill(): Promise<void> {
    const shell = this.#shell;
    this.#shell = undefined;
    shell?.stdin?.end();
    if (shell) await once(shell, 'exit');
  }
}
