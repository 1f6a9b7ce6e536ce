import type { Cause } from './report.ts';

const ADVICE: Record<Cause, string> = {
  tools_added: 'Name a tenant or pin the full list; defer loading of a library over the cap.',
  tools_removed: 'Keep the list whole and narrow it with tool_choice, as toolpin does.',
  tools_reordered: 'Send the tools in one order and spelling, as toolpin does.',
  tool_edited: "Move what varies out of the tool's definition and into a message.",
  instructions_changed: 'Move the timestamp, or whatever varies, to the end of the input.',
  history_changed: 'Only append to the history; trim it rarely, in large steps.',
  setting_changed: 'Keep this setting the same for the whole conversation.',
  no_breakpoint: 'Put a cache breakpoint at the end of the part that repeats.',
  provider: 'Nothing changed on your side; if it goes on, tell the provider.',
  expired: 'If such pauses are usual, ask for a longer cache lifetime.',
  compacted: 'Expected after a compaction; compact less often to pay it less often.',
  model_changed: 'Keep a conversation on one model: each has its own cache.',
};

/** One line on what to do about a miss. It never quotes `place`, which may be the user's text. */
export function adviceFor(cause: Cause, place: string | undefined): string {
  return cause === 'no_breakpoint' && place === 'instructions'
    ? 'Use a leading developer message: this model never caches instructions.'
    : ADVICE[cause];
}
