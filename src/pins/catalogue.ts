import { DAY, HOUR } from '../clock.ts';
import { holds, isLendable, type Tool, type ToolList } from './tools.ts';

/** A definition that the provider has accepted from an agent. In order of joining, these make the agent's pin. */
export interface Known {
  name: string;
  spelling: string;
  weight: number;
  size: number;
  lendable: boolean;
  /** Counts up as tools join. */
  serial: number;
  joinedAt: number;
  declaredAt: number;
}

const MAX_KNOWN = 512;
const UNDECLARED_LIFETIME = DAY;
/** How long a definition counts as live once its name has a newer one. */
const RIVAL_LIFETIME = HOUR;

const NO_RIVALS = { stale: new Set<Known>(), contested: new Set<string>() };

/** A catalogue is replaced when a tool joins, so what does not depend on the time is worked out once for each. */
const indexes = new WeakMap<readonly Known[], { byWeight: Map<number, Known>; repeatsNames: boolean }>();

function indexOf(catalogue: readonly Known[]): { byWeight: ReadonlyMap<number, Known>; repeatsNames: boolean } {
  let index = indexes.get(catalogue);
  if (!index) {
    const byWeight = new Map(catalogue.map((known) => [known.weight, known]));
    index = { byWeight, repeatsNames: new Set(catalogue.map(({ name }) => name)).size < catalogue.length };
    indexes.set(catalogue, index);
  }
  return index;
}

export function entryOf(catalogue: readonly Known[], { weight }: Tool): Known | undefined {
  return indexOf(catalogue).byWeight.get(weight);
}

/** Whether the agent has a tool by a name that this request does not declare. */
export function hasMoreThan(catalogue: readonly Known[], declared: ToolList): boolean {
  return catalogue.some(({ name }) => !declared.byName.has(name));
}

function findRivals(catalogue: readonly Known[], now: number): typeof NO_RIVALS {
  const isCurrent = ({ declaredAt }: Known): boolean => now - declaredAt <= UNDECLARED_LIFETIME;
  if (!indexOf(catalogue).repeatsNames && catalogue.every(isCurrent)) return NO_RIVALS;
  const latest = new Map<string, Known>();
  const stale = new Set<Known>();
  const contested = new Set<string>();
  for (const known of catalogue) {
    if (!isCurrent(known)) stale.add(known);
    const rival = latest.get(known.name);
    const [older, newer] = rival && rival.declaredAt > known.declaredAt ? [known, rival] : [rival, known];
    latest.set(known.name, newer);
    if (older && now - older.declaredAt > RIVAL_LIFETIME) stale.add(older);
    else if (older) contested.add(known.name);
  }
  return { stale, contested };
}

/** Names that are live with two definitions. */
export function contestedNames(catalogue: readonly Known[], now: number): ReadonlySet<string> {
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
  const { byWeight } = indexOf(catalogue);
  const joining: Known[] = [];
  // A tool that went in-band is not in `sent`.
  const accepted =
    sent === declared
      ? sent.tools
      : [...sent.tools.filter((tool) => holds(declared, tool)), ...declared.tools.filter((tool) => !holds(sent, tool))];
  for (const tool of accepted) {
    const known = byWeight.get(tool.weight);
    if (known) {
      known.declaredAt = Math.max(known.declaredAt, now);
      if (respell) known.spelling = tool.spelling;
    } else {
      const { name, spelling, weight, size } = tool;
      const serial = (catalogue.at(-1)?.serial ?? 0) + 1;
      joining.push({
        name,
        spelling,
        weight,
        size,
        lendable: isLendable(tool),
        serial,
        joinedAt: now,
        declaredAt: now,
      });
    }
  }
  if (joining.length === 0) return catalogue;

  const all = [...catalogue, ...joining];
  const stale = new Set(findRivals(all, now).stale);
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
