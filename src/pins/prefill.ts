import type { Situation } from './situation.ts';

/** What all of the app's tool names start with, if a prefill may stand in for a mask on this request. */
export function namePrefix({ capabilities, takesPrefill, choice, declared }: Situation): string | undefined {
  if (!capabilities.prefill || !takesPrefill || choice.kind !== 'required') return undefined;
  const [first = '', ...others] = declared.tools.map(({ name }) => name);
  let length = first.length;
  for (const name of others) while (!name.startsWith(first.slice(0, length))) length--;
  // The prefix goes into the model's own JSON unescaped.
  return /^[\w.-]+/.exec(first.slice(0, length))?.[0];
}
