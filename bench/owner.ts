import type { Test } from 'tap';

/** Lets a benchmark use the tests' servers: whatever `work` starts is stopped when it ends. */
export async function withOwner<T>(work: (owner: Pick<Test, 'teardown'>) => Promise<T>): Promise<T> {
  const steps: (() => unknown)[] = [];
  try {
    return await work({ teardown: (step) => void steps.unshift(step) });
  } finally {
    for (const step of steps) await step();
  }
}
