import type { Test } from 'tap';

export type Owner = Pick<Test, 'teardown'>;

/** Lets a benchmark use the tests' servers: whatever `work` starts is stopped when it ends. */
export async function withOwner<T>(work: (owner: Owner) => Promise<T>): Promise<T> {
  const steps: (() => unknown)[] = [];
  try {
    return await work({ teardown: (step) => void steps.unshift(step) });
  } finally {
    for (const step of steps) await step();
  }
}
