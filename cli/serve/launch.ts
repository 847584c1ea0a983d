// Forks one query process, and gives the supervisor a handle on it.
import { type ChildProcess, fork } from 'node:child_process';
import { closeSync } from 'node:fs';
import { removeDeadSpool } from '../../mirror/spool.js';
import { createRunningFile, readStateAtDeath, type StateAtDeath } from '../../server/crashes/running.js';
import { Refusal } from '../../sync/refusal.js';
import type { FromQueryProcess, QueryProcessStart, ToQueryProcess } from './messages.js';

export interface QueryProcessExit extends StateAtDeath {
  /** The signal, or the exit code in words. */
  readonly how: string;
}

export interface QueryProcess {
  readonly child: ChildProcess;
  /** Until this is called, the process loads its code and waits. */
  start(startup: QueryProcessStart): void;
  /** Rejects if the process could not start. */
  readonly listening: Promise<void>;
  /** Resolves once its ports are free. The kernel may still be taking its memory back, which can take seconds. */
  readonly ended: Promise<QueryProcessExit>;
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
    const state = readStateAtDeath(runningFile);
    closeSync(runningFile);
    return { how, ...state };
  });
  // Delete the dead process's spool files here. The next process starts while this one still exists, and so leaves them
  // alone. If this fails, a later start deletes them.
  child.on('close', () => void removeDeadSpool(dataDir).catch(() => {}));
  const listening = new Promise<void>((resolve, reject) => {
    child.on('error', reject).on('message', (message: FromQueryProcess) => {
      if (message.kind === 'listening') resolve();
      if (message.kind !== 'failed') return;
      reject(message.advice ? new Refusal(message.message, message.advice) : new Error(message.message));
    });
    ended.then(({ how }) => reject(new Error(`the query process ended as it started (${how})`)));
  });
  // A spare that is never started has nobody waiting on `listening`, whose rejection would then be unhandled.
  listening.catch(() => {});
  const start = (startup: QueryProcessStart): void => {
    // This is sent over the IPC channel, since command-line arguments would show its passwords to every user of the
    // machine.
    if (child.connected) child.send({ kind: 'start', startup } satisfies ToQueryProcess, () => {});
  };
  return { child, start, listening, ended };
}
