// Tells an edited prompt from another prompt that only shares its tools, by the checksums of their lines.
import { isBlank } from '../domain/line-diff.ts';
import type { Outline } from '../domain/outline.ts';

/** Which of a line's checksums leaves out its times and ids. */
const UNSTAMPED = 3;
/** With fewer lines than this, one edit may touch them all. A guess. */
const TELLING_LINES = 4;
/** Prompts that share less than this of the shorter one's lines are unrelated. A guess. */
const RELATED_SHARE = 0.25;
const SKETCH_SIZE = 3;

/** 0.1.0 kept only each line's exact checksum. */
function linesIn(outlines: readonly Outline[]): number[] {
  return outlines
    .flatMap(({ lines }) => lines.map((sums) => sums[UNSTAMPED] ?? sums[0]!))
    .filter((sum) => !isBlank(sum));
}

/** The same first line is enough to relate two prompts: a short fixed text may come before long retrieved documents. */
export function areUnrelated(before: readonly Outline[], now: readonly Outline[]): boolean {
  const [old, current] = [linesIn(before), linesIn(now)];
  if (Math.max(old.length, current.length) < TELLING_LINES || old[0] === current[0]) return false;
  const known = new Set(old);
  const shared = current.filter((sum) => known.has(sum)).length;
  return shared < RELATED_SHARE * Math.min(old.length, current.length);
}

/** A MinHash sketch of a prompt's pairs of lines. Two versions of one prompt nearly always have a value in common. */
export function sketchOf(outlines: readonly Outline[]): number[] {
  const lines = linesIn(outlines);
  const pairs = lines.slice(1).map((sum, index) => sum * 2 ** 16 + lines[index]!);
  return pairs.sort((a, b) => a - b).slice(0, SKETCH_SIZE);
}
