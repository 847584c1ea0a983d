// `sift doctor`: prints the result of every check in cli/checks/.
import { formatDiagnosis, needsAttention } from '../checks/diagnosis.js';
import { examine } from '../checks/examine.js';
import { readConfig } from '../config.js';

export async function doctor(): Promise<void> {
  const { findings } = await examine(readConfig());
  console.log(findings.map(formatDiagnosis).join('\n'));
  if (needsAttention(findings)) process.exitCode = 1;
}
