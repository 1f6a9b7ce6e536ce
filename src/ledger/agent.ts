import { admit, type Known } from '../pins/catalogue.ts';
import type { ToolList } from '../pins/tools.ts';
import type { Footprint } from './turn.ts';

export interface SentList {
  id: string;
  set: number;
  at: number;
}

/** What is known of the conversations that share leading instructions. Money is in the model's rates. */
export interface Agent {
  api: string;
  catalogue: Known[];
  /** Lists sent of late, oldest first. */
  lists: SentList[];
  /** When each opening was last sent, in every lane. */
  openings: Map<number, number>;
  /** The latest conversation start on each model. */
  starts: Footprint[];
  /** How often new conversations opened with a list whose `properties` were put back in the known order. */
  reshaped: [list: string, count: number][];
  /** What keeping a conversation's tools, and the pin, would lately have saved over the app's own list. */
  gainKept: number;
  gainPin: number;
  /** The part of `gainPin` that came after a conversation's first turn. */
  gainPinLater: number;
  /** What a cache marker on the opening, and one on the history, would lately have saved. */
  gainOpeningMark: number;
  gainHistoryMark: number;
  /** What was paid over going direct, less an allowance. */
  debt: number;
  /** The cost of writing one of its larger prompts. */
  write: number;
  tokensPerByte: number | undefined;
  /** The provider has read this agent's opening under a new question, with no marker. */
  openingRead: boolean;
  /** How often it has read nothing of a warm opening with no marker. */
  openingMisses: number;
  at: number;
}

/** What one answered request teaches about its agent. */
export interface Lesson {
  at: number;
  declared: ToolList;
  sent: ToolList;
  openings: number[];
  start: Footprint | undefined;
  /** The app's `properties` order was overruled, or taken as meant. */
  shapes: 'overruled' | 'meant' | undefined;
  gainKept: number;
  gainPin: number;
  pinGrew: boolean;
  gainOpeningMark: number;
  gainHistoryMark: number;
  debt: number;
  write: number;
  tokensPerByte: number | undefined;
  /** Whether a warm opening with no marker was read under a new question, if this request shows it. */
  openingRead: boolean | undefined;
}

const MAX_LISTS = 64;
const MAX_OPENINGS = 512;
const MAX_MODELS = 4;
const MAX_RESHAPED = 32;
/** Gains fade over some hundreds of requests, so that a change in the traffic changes the strategy. */
const GAIN_DECAY = 0.998;
const WRITE_DECAY = 0.99;
/** Old savings excuse only so many writes of new loss. */
const MAX_CREDIT_WRITES = 50;

export function newAgent(api: string): Agent {
  return {
    api,
    catalogue: [],
    lists: [],
    openings: new Map(),
    starts: [],
    reshaped: [],
    gainKept: 0,
    gainPin: 0,
    gainPinLater: 0,
    gainOpeningMark: 0,
    gainHistoryMark: 0,
    debt: 0,
    write: 0,
    tokensPerByte: undefined,
    openingRead: false,
    openingMisses: 0,
    at: 0,
  };
}

export function encodeAgent(agent: Agent): string {
  return JSON.stringify({ ...agent, openings: [...agent.openings] });
}

export function decodeAgent(text: string): Agent {
  const stored = JSON.parse(text) as Omit<Agent, 'openings'> & { openings: [number, number][] };
  return { ...stored, openings: new Map(stored.openings) };
}

function noteList({ lists }: Agent, { sent, at }: Lesson): void {
  const known = lists.find(({ id }) => id === sent.id);
  if (known) known.at = Math.max(known.at, at);
  else if (lists.push({ id: sent.id, set: sent.set, at }) > MAX_LISTS) {
    lists.splice(lists.indexOf(lists.reduce((oldest, list) => (list.at < oldest.at ? list : oldest))), 1);
  }
}

function noteOpenings({ openings }: Agent, lesson: Lesson): void {
  for (const key of lesson.openings) openings.set(key, Math.max(lesson.at, openings.get(key) ?? 0));
  if (openings.size <= MAX_OPENINGS) return;
  const oldestFirst = [...openings].sort((a, b) => a[1] - b[1]);
  for (const [key] of oldestFirst.slice(0, MAX_OPENINGS / 4)) if (!lesson.openings.includes(key)) openings.delete(key);
}

function noteShapes(agent: Agent, { shapes, declared }: Lesson): void {
  if (shapes === 'overruled') {
    const count = agent.reshaped.find(([list]) => list === declared.id)?.[1] ?? 0;
    agent.reshaped = agent.reshaped.filter(([list]) => list !== declared.id).slice(1 - MAX_RESHAPED);
    agent.reshaped.push([declared.id, count + 1]);
  }
}

/** The writes of a pin that is still being found are no evidence against the pin that it will be. */
function addPinGain(total: number, gain: number, { pinGrew }: Lesson): number {
  const sum = total * GAIN_DECAY + gain;
  return pinGrew ? Math.max(sum, Math.min(total, 0)) : sum;
}

/** Changes `agent` in place. Replicas that learn the same lessons in any order end up close enough. */
export function learn(agent: Agent, lesson: Lesson): void {
  const { start } = lesson;
  agent.catalogue = admit(agent.catalogue, lesson.declared, lesson.sent, lesson.shapes === 'meant', lesson.at);
  noteList(agent, lesson);
  noteOpenings(agent, lesson);
  noteShapes(agent, lesson);
  if (start) agent.starts = [start, ...agent.starts.filter(({ model }) => model !== start.model)].slice(0, MAX_MODELS);

  agent.gainKept = agent.gainKept * GAIN_DECAY + lesson.gainKept;
  agent.gainPin = addPinGain(agent.gainPin, lesson.gainPin, lesson);
  agent.gainPinLater = addPinGain(agent.gainPinLater, start ? 0 : lesson.gainPin, lesson);
  agent.gainOpeningMark = agent.gainOpeningMark * GAIN_DECAY + lesson.gainOpeningMark;
  agent.gainHistoryMark = agent.gainHistoryMark * GAIN_DECAY + lesson.gainHistoryMark;
  agent.write = Math.max(agent.write * WRITE_DECAY, lesson.write);
  agent.debt = Math.max(agent.debt + lesson.debt, -MAX_CREDIT_WRITES * agent.write);
  agent.tokensPerByte = lesson.tokensPerByte ?? agent.tokensPerByte;
  agent.openingRead ||= lesson.openingRead === true;
  agent.openingMisses += Number(lesson.openingRead === false);
  agent.at = Math.max(agent.at, lesson.at);
}
