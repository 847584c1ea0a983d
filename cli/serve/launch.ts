// The supervisor's handle on one query process.
import { type ChildProcess, fork } from 'node:child_process';
import { closeSync } from 'node:fs';
import { removeDeadSpool } from '../../mirror/layout.js';
import { createRunningFile, type LastState, readLastState } from '../../server/crashes/running.js';
import { Refusal } from '../../sync/refusal.js';
import type { FromQueryProcess, Orders, ToQueryProcess } from './messages.js';

export interface Ending extends LastState {
  /** The signal, or the exit code in words. */
  readonly how: string;
}

export interface QueryProcess {
  readonly child: ChildProcess;
  /** Until this is called, the process loads its code and waits. */
  start(orders: Orders): void;
  /** Rejects if the process could not start. */
  readonly listening: Promise<void>;
  /** Resolves once its ports are free. The kernel may still be taking its memory back, which can take seconds. */
  readonly ended: Promise<Ending>;
}

export function launch(dataDir: string): QueryProcess {
  const runningFile = createRunningFile(dataDir);
  const child = fork(new URL('./query-process.js', import.meta.url), {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc', runningFile],
    serialization: 'advanced',
  });
  const ended = new Promise<string>((resolve) => {
    // Unlike `exit`, this comes after the process's last message, and also if it could not be spawned.
    child.on('close', (code, signal) => resolve(signal ?? `exit code ${code}`));
    child.on('message', (message: FromQueryProcess) => message.kind === 'ending' && resolve('SIGKILL'));
  }).then((how) => {
    const state = readLastState(runningFile);
    closeSync(runningFile);
    return { how, ...state };
  });
  // Its successor starts too early to know that it is dead. What is missed here, a later start removes.
  child.on('close', () => void removeDeadSpool(dataDir).catch(() => {}));
  const listening = new Promise<void>((resolve, reject) => {
    child.on('error', reject).on('message', (message: FromQueryProcess) => {
      if (message.kind === 'listening') resolve();
      if (message.kind !== 'failed') return;
      reject(message.advice ? new Refusal(message.message, message.advice) : new Error(message.message));
    });
    ended.then(({ how }) => reject(new Error(`the query process ended as it started (${how})`)));
  });
  // Nobody waits for a process that is never started.
  listening.catch(() => {});
  const start = (orders: Orders): void => {
    // Sent over the channel, since arguments would show the passwords to every user of the machine.
    if (child.connected) child.send({ kind: 'start', orders } satisfies ToQueryProcess, () => {});
  };
  return { child, start, listening, ended };
}
