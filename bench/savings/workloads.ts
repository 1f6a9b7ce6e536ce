import { type Random, seededRandom, toolLibrary } from '../../src/simulator/library.ts';
import { type App, generateTraffic, prose, type Tools, type Traffic, type Volume } from './traffic.ts';

export type Target = 'same bytes' | { times: number; of: 'direct' | 'sorted' | 'frozen' };

/** The seeded, scaled parts that an app is made from. */
interface Kit {
  random: Random;
  library: (count: number, tokensEach?: number) => Tools;
  systemPrompt: () => string;
}

export interface Workload {
  name: string;
  targets: { tenant: Target; 'no-tenant': Target };
  app: (kit: Kit) => App;
}

const TOOL_TOKENS = 150;
const SYSTEM_TOKENS = 1500;
const HOUR = 3_600_000;

const direct = (times: number): Target => ({ times, of: 'direct' });
const frozen = (times: number): Target => ({ times, of: 'frozen' });
const both = (target: Target): Workload['targets'] => ({ tenant: target, 'no-tenant': target });
const NO_HARM = both(direct(1.01));

const repeat = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, i) => make(i));

/** An app with one system prompt. `lists` gives the tools of each turn of a new conversation. */
function oneAgent(kit: Kit, library: Tools, lists: () => Tools[], resultTokens = 300): App {
  const system = kit.systemPrompt();
  return { library, resultTokens, conversation: () => lists().map((tools) => ({ system, tools })) };
}

/** About 10 of 30 tools, picked afresh on each turn. */
function retrieving(kit: Kit, turns: number): App {
  const { random } = kit;
  const library = kit.library(30);
  return oneAgent(kit, library, () => repeat(turns, () => random.sample(library, random.int(8, 12))));
}

function stable(kit: Kit): App {
  const library = kit.library(20);
  return oneAgent(kit, library, () => repeat(10, () => library));
}

function shuffled(kit: Kit): App {
  const library = kit.library(20);
  return oneAgent(kit, library, () => repeat(10, () => kit.random.shuffle(library)), 700);
}

function toggle(kit: Kit): App {
  const library = kit.library(30);
  const planMode = kit.random.sample(library, 20);
  const lists = (): Tools[] => {
    let planning = false;
    return repeat(20, (turn) => {
      if (turn > 0 && kit.random.next() < 0.35) planning = !planning;
      return planning ? planMode : library;
    });
  };
  return oneAgent(kit, library, lists, 700);
}

/** Each conversation opens with the same tools, and appends others in an order of its own. */
function growing(kit: Kit): App {
  const library = kit.library(22);
  return oneAgent(kit, library, () => {
    const found = [...library.slice(0, 5), ...kit.random.shuffle(library.slice(5))];
    return repeat(20, (turn) => found.slice(0, 5 + Math.floor(turn / 2)));
  });
}

function phases(kit: Kit): App {
  const library = kit.library(120, 70_000 / 120);
  const lists = repeat(3, (phase) => library.slice(40 * phase, 40 * (phase + 1)));
  return oneAgent(kit, library, () => lists.flatMap((tools) => repeat(kit.random.int(12, 18), () => tools)), 500);
}

function subagents(kit: Kit): App {
  const library = kit.library(40);
  // Eight tools of its own each, and four of the next agent's.
  const agents = repeat(5, (agent) => ({
    system: kit.systemPrompt(),
    tools: repeat(12, (index) => library[(8 * agent + index) % library.length]!),
  }));
  const conversation: App['conversation'] = () => {
    const agent = kit.random.pick(agents);
    return repeat(10, () => agent);
  };
  return { library, resultTokens: 330, conversation };
}

/** Each request lands on an old or a new replica of the app. */
function deploy(kit: Kit): App {
  const library = kit.library(20);
  const edited = kit.random.pick(library);
  const next = library.map((tool) =>
    tool === edited ? { ...tool, description: `${tool.description} Archived records are left out.` } : tool,
  );
  return oneAgent(kit, library, () => repeat(10, () => kit.random.pick([library, next])));
}

export const WORKLOADS: Workload[] = [
  { name: 'stable', targets: both('same bytes'), app: stable },
  { name: 'shuffled', targets: both({ times: 1.01, of: 'sorted' }), app: shuffled },
  { name: 'per-turn', targets: { tenant: frozen(1.05), 'no-tenant': direct(0.5) }, app: (kit) => retrieving(kit, 20) },
  { name: 'toggle', targets: { tenant: frozen(1.05), 'no-tenant': frozen(1.1) }, app: toggle },
  { name: 'triage', targets: { tenant: frozen(1.05), 'no-tenant': direct(1.01) }, app: (kit) => retrieving(kit, 1) },
  { name: 'growing', targets: { tenant: frozen(1.1), 'no-tenant': direct(1.01) }, app: growing },
  { name: 'phases', targets: NO_HARM, app: phases },
  { name: 'subagents', targets: NO_HARM, app: subagents },
  // Sparse and timestamp change their tools, so that lending looks attractive and can never pay.
  { name: 'sparse', targets: NO_HARM, app: (kit) => ({ ...retrieving(kit, 5), gapMs: 2 * HOUR }) },
  { name: 'deploy', targets: NO_HARM, app: deploy },
  { name: 'timestamp', targets: NO_HARM, app: (kit) => ({ ...retrieving(kit, 10), stamped: true }) },
];

/** Where toolpin can only keep the order, a target that needs lending gives way to doing no harm. */
export function withoutLending(workload: Workload): Workload {
  const needsLending = (target: Target): boolean =>
    target !== 'same bytes' && (target.of === 'frozen' || target.times < 1);
  return Object.values(workload.targets).some(needsLending) ? { ...workload, targets: NO_HARM } : workload;
}

export interface TrafficOptions extends Volume {
  seed: number;
  /** Multiplies the size of every tool. */
  scale: number;
}

export function trafficOf(workload: Workload, options: TrafficOptions): Traffic {
  const { seed, scale } = options;
  const random = seededRandom(seed);
  const app = workload.app({
    random,
    library: (count, tokensEach = TOOL_TOKENS) => toolLibrary({ count, tokensEach: tokensEach * scale, seed }),
    systemPrompt: () => prose(random, SYSTEM_TOKENS),
  });
  return generateTraffic(app, random, options);
}

/** With in-band additions, a conversation that only gains tools needs no tenant. */
export function withAdditions(workload: Workload): Workload {
  return workload.name === 'growing' ? { ...workload, targets: both(workload.targets.tenant) } : workload;
}
