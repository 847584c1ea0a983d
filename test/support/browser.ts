import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

/** The Chromium that CHROMIUM names, or the one on the PATH. */
export function launchBrowser() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
