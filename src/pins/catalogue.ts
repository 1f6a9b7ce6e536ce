import { DAY, HOUR } from '../clock.ts';
import { holds, isLendable, type ToolList } from './tools.ts';

/** A definition that the provider has accepted from an agent. In order of joining, these make the agent's pin. */
export interface Known {
  name: string;
  spelling: string;
  weight: number;
  size: number;
  lendable: boolean;
  joinedAt: number;
  declaredAt: number;
}

const MAX_KNOWN = 512;
const UNDECLARED_LIFETIME = DAY;
/** How long a definition counts as live once its name has a newer one. */
const RIVAL_LIFETIME = HOUR;

function findRivals(catalogue: readonly Known[], now: number): { stale: Set<Known>; contested: Set<string> } {
  const latest = new Map<string, Known>();
  const stale = new Set<Known>();
  const contested = new Set<string>();
  for (const known of catalogue) {
    if (now - known.declaredAt > UNDECLARED_LIFETIME) stale.add(known);
    const rival = latest.get(known.name);
    const [older, newer] = rival && rival.declaredAt > known.declaredAt ? [known, rival] : [rival, known];
    latest.set(known.name, newer);
    if (older && now - older.declaredAt > RIVAL_LIFETIME) stale.add(older);
    else if (older) contested.add(known.name);
  }
  return { stale, contested };
}

/** Names that are live with two definitions. */
export function contestedNames(catalogue: readonly Known[], now: number): Set<string> {
  return findRivals(catalogue, now).contested;
}

/** The entries that belong on the pin of a request. Tools that it declares and the catalogue lacks come after them. */
export function pinEntries(catalogue: readonly Known[], declared: ToolList, now: number): Known[] {
  const { stale, contested } = findRivals(catalogue, now);
  return catalogue.filter((known) => {
    const own = declared.byName.get(known.name);
    if (own) return own.weight === known.weight;
    return known.lendable && !stale.has(known) && !contested.has(known.name);
  });
}

/**
 * Notes that `declared` was accepted, in the order and spelling of `sent`. Returns the same array unless a tool joined.
 * `respell` takes the spelling of `sent` for tools that are known already.
 */
export function admit(catalogue: Known[], declared: ToolList, sent: ToolList, respell: boolean, now: number): Known[] {
  const byWeight = new Map(catalogue.map((known) => [known.weight, known]));
  const joining: Known[] = [];
  // A tool that went in-band is not in `sent`.
  const accepted = [
    ...sent.tools.filter((tool) => holds(declared, tool)),
    ...declared.tools.filter((tool) => !holds(sent, tool)),
  ];
  for (const tool of accepted) {
    const known = byWeight.get(tool.weight);
    if (known) {
      known.declaredAt = Math.max(known.declaredAt, now);
      if (respell) known.spelling = tool.spelling;
    } else {
      const { name, spelling, weight, size } = tool;
      joining.push({ name, spelling, weight, size, lendable: isLendable(tool), joinedAt: now, declaredAt: now });
    }
  }
  if (joining.length === 0) return catalogue;

  const all = [...catalogue, ...joining];
  const { stale } = findRivals(all, now);
  // Two definitions are enough to contest a name; a description that holds the time would add one per request.
  const perName = new Map<string, number>();
  let kept = 0;
  for (const known of all.toReversed().sort((a, b) => b.declaredAt - a.declaredAt)) {
    const count = (perName.get(known.name) ?? 0) + 1;
    perName.set(known.name, count);
    if (count > 2 || ++kept > MAX_KNOWN) stale.add(known);
  }
  return all.filter((known) => !stale.has(known));
}
