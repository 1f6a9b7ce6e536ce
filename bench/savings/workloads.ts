import { type Random, seededRandom, toolLibrary } from '../../src/simulator/library.ts';
import { clearOld, moveReminder, respellIds } from './edits.ts';
import { type App, generateTraffic, prose, type Tools, type Traffic, type Volume } from './traffic.ts';

/** `atMost` is a further limit, as a multiple of direct. */
export type Target = 'same bytes' | { times: number; of: 'direct' | 'sorted' | 'frozen' | 'by-hand'; atMost?: number };

/** The seeded, scaled parts that an app is made from. */
interface Kit {
  random: Random;
  library: (count: number, tokensEach?: number) => Tools;
  systemPrompt: () => string;
  realTools: Tools | undefined;
}

export interface Workload {
  name: string;
  targets: { tenant: Target; 'no-tenant': Target };
  app: (kit: Kit) => App;
  /** Further settings for toolpin. */
  env?: Record<string, string>;
  /** It runs only on APIs that have this, and keeps its targets on all of them. */
  needs?: 'lending' | 'movesInstructions' | 'unpricedModel';
}

const TOOL_TOKENS = 150;
const SYSTEM_TOKENS = 1500;
const HOUR = 3_600_000;

const direct = (times: number): Target => ({ times, of: 'direct' });
const frozen = (times: number): Target => ({ times, of: 'frozen' });
const both = (target: Target): Workload['targets'] => ({ tenant: target, 'no-tenant': target });
const NO_HARM = both(direct(1.01));
const BY_HAND: Target = { times: 1.1, of: 'by-hand' };
const WITH_TENANT = { ...NO_HARM, tenant: { times: 1.1, of: 'frozen', atMost: 1.01 } } as const;
const STABILIZED = { env: { TOOLPIN_STABILIZE_INSTRUCTIONS: 'on' }, needs: 'movesInstructions' } as const;
const EDITS = { cleared: clearOld, reminder: moveReminder, respelled: respellIds };
const SYLLABLES = 'an be ca do el fi gu ha is jo ka lu mi no or pa ri su ta vi'.split(' ');

const repeat = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, i) => make(i));

/** An app with one system prompt. `lists` gives the tools of each turn of a new conversation. */
function oneAgent(kit: Kit, library: Tools, lists: () => Tools[], resultTokens = 300): App {
  const system = kit.systemPrompt();
  return { library, resultTokens, conversation: () => lists().map((tools) => ({ system, tools })) };
}

/** About 10 of 30 tools, picked afresh on each turn. */
function retrieving(kit: Kit, turns: number, library = kit.library(30)): App {
  const { random } = kit;
  return oneAgent(kit, library, () => repeat(turns, () => random.sample(library, random.int(8, 12))));
}

const perTurn = (kit: Kit): App => retrieving(kit, 20);

/** As in coding agents, most definitions are short and a few have thousands of tokens: 50 to 3,000 here. */
function unequal(kit: Kit): App {
  if (kit.realTools) return retrieving(kit, 20, kit.random.sample(kit.realTools, 30));
  const sizes = kit.random.shuffle(repeat(30, (index) => 50 * 60 ** ((index / 29) ** 2)));
  return retrieving(
    kit,
    20,
    sizes.map((tokens, index) => kit.library(30, tokens)[index]!),
  );
}

/** Every other conversation is on the unpriced model. */
function twoModels(kit: Kit): App {
  const app = perTurn(kit);
  let started = 0;
  const conversation: App['conversation'] = () => {
    const unpriced = started++ % 2 === 1;
    return app.conversation().map((surface) => ({ ...surface, unpriced }));
  };
  return { ...app, conversation };
}

/** A line in the middle of the system prompt names the conversation's user. */
function named(kit: Kit): App {
  const { random } = kit;
  const app = stable(kit);
  const word = (): string =>
    repeat(random.int(2, 4), () => random.pick(SYLLABLES))
      .join('')
      .replace(/./, (first) => first.toUpperCase());
  const conversation: App['conversation'] = () => {
    const varying = `You are talking to ${word()} ${word()}.\n`;
    return app.conversation().map(({ system, tools }) => {
      const at = system.indexOf('\n', system.length / 2) + 1;
      return { tools, varying, system: system.slice(0, at) + varying + system.slice(at) };
    });
  };
  return { ...app, conversation };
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

const timestamp = (kit: Kit): App => ({ ...retrieving(kit, 10), stamped: true });

export const WORKLOADS: Workload[] = [
  { name: 'stable', targets: both('same bytes'), app: stable },
  { name: 'shuffled', targets: both({ times: 1.01, of: 'sorted' }), app: shuffled },
  { name: 'per-turn', targets: { tenant: frozen(1.05), 'no-tenant': direct(0.5) }, app: perTurn },
  { name: 'toggle', targets: { tenant: frozen(1.05), 'no-tenant': frozen(1.1) }, app: toggle },
  { name: 'triage', targets: { tenant: frozen(1.05), 'no-tenant': direct(1.01) }, app: (kit) => retrieving(kit, 1) },
  { name: 'growing', targets: { tenant: frozen(1.1), 'no-tenant': direct(1.01) }, app: growing },
  { name: 'phases', targets: NO_HARM, app: phases },
  { name: 'subagents', targets: NO_HARM, app: subagents },
  // Sparse and timestamp change their tools, so that lending looks attractive and can never pay.
  { name: 'sparse', targets: NO_HARM, app: (kit) => ({ ...retrieving(kit, 5), gapMs: 2 * HOUR }) },
  { name: 'deploy', targets: NO_HARM, app: deploy },
  { name: 'timestamp', targets: NO_HARM, app: timestamp },
  { name: 'timestamp-stabilized', ...STABILIZED, targets: { ...NO_HARM, tenant: BY_HAND }, app: timestamp },
  {
    name: 'clock-stabilized',
    ...STABILIZED,
    targets: both(BY_HAND),
    app: (kit) => ({ ...stable(kit), stamped: true }),
  },
  { name: 'name-stabilized', ...STABILIZED, targets: both(BY_HAND), app: named },
  ...Object.entries({ 'per-turn': perTurn, toggle }).flatMap(([name, app]) =>
    Object.entries(EDITS).map(([how, edit]): Workload => ({
      name: `${name}-${how}`,
      needs: 'lending',
      targets: WITH_TENANT,
      app: (kit) => ({ ...app(kit), edit }),
    })),
  ),
  { name: 'per-turn-unequal', needs: 'lending', targets: WITH_TENANT, app: unequal },
  { name: 'per-turn-two-models', needs: 'unpricedModel', targets: WITH_TENANT, app: twoModels },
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
  /** Real definitions, of which `per-turn-unequal` takes 30 in place of generated ones. */
  tools?: Tools;
}

export function trafficOf(workload: Workload, options: TrafficOptions): Traffic {
  const { seed, scale } = options;
  const random = seededRandom(seed);
  const app = workload.app({
    random,
    library: (count, tokensEach = TOOL_TOKENS) => toolLibrary({ count, tokensEach: tokensEach * scale, seed }),
    systemPrompt: () => prose(random, SYSTEM_TOKENS),
    realTools: options.tools,
  });
  return generateTraffic(app, random, options);
}

/** With in-band additions, a conversation that only gains tools needs no tenant. */
export function withAdditions(workload: Workload): Workload {
  return workload.name === 'growing' ? { ...workload, targets: both(workload.targets.tenant) } : workload;
}
