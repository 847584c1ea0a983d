// What counts as a run's time on a busy machine, with clocks that the test sets.
import { expect, onTestFinished, test, vi } from 'vitest';
import { Decline } from '../../../kernels/decline.js';
import { CpuShares, WorkClock } from '../../../server/cost/work-clock.js';
import { withDeadline } from '../../../server/run/deadline.js';

function machine() {
  const usage = { wallMs: 0, cpuMs: 0, diskReads: 0 };
  const shares = new CpuShares(() => ({ ...usage }));
  const pass = (wallMs: number, cpuMs: number) => {
    usage.wallMs += wallMs;
    usage.cpuMs += cpuMs;
  };
  return { usage, pass, arrive: () => new WorkClock(shares) };
}

test('runs divide the CPU time that was used while they overlapped', async () => {
  const { pass, arrive } = machine();
  pass(500, 500);
  const first = arrive();
  await first.computing(async () => {
    pass(40, 10);
    const second = arrive();
    await second.computing(async () => {
      pass(100, 30);
      expect(second.ms).toBe(15);
    });
    pass(20, 4);
    expect(first.ms).toBe(29);
  });
});

test('a run on several idle cores takes its elapsed time', async () => {
  const { pass, arrive } = machine();
  const clock = arrive();
  await clock.computing(async () => {
    pass(50, 190);
    expect(clock.ms).toBe(50);
  });
});

test('waiting for a turn counts, and so does waiting for the disk', async () => {
  const { usage, pass, arrive } = machine();
  const clock = arrive();
  pass(70, 140);
  expect(clock.ms).toBe(70);
  await clock.computing(async () => {
    pass(100, 5);
    expect(clock.ms).toBe(75);
    usage.diskReads++;
    expect(clock.ms).toBe(170);
  });
});

test.each([
  ['all of its time', 1, 100],
  ['a quarter of its time', 0.25, 400],
  ['none of its time', 0, 1000],
])('work that gets a core for %s has that much longer, up to ten times its limit', async (_, share, stoppedAtMs) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const started = Date.now();
  const elapsedMs = () => Date.now() - started;
  const untilStopped = (signal: AbortSignal) =>
    new Promise((resolve) => signal.addEventListener('abort', () => resolve(elapsedMs())));
  const reason = () => new Decline('slower', 'too slow');
  const stopped = withDeadline(new AbortController().signal, 100, reason, untilStopped, () => share * elapsedMs());
  await vi.advanceTimersByTimeAsync(2000);
  expect(await stopped).toBe(stoppedAtMs);
});
