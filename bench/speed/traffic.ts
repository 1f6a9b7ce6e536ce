import { type Random, seededRandom, toolLibrary } from '../../src/simulator/library.ts';
import type { Answer, Format, Step } from './formats.ts';

export interface Size {
  bytes: number;
  tools: number;
  messages: number;
  events?: number;
  /** How many times less CPU than Portkey toolpin should take. */
  target: number;
}

export const SIZES = {
  S: { bytes: 10_000, tools: 20, messages: 2, target: 5 },
  M: { bytes: 200_000, tools: 60, messages: 100, target: 7 },
  L: { bytes: 2_000_000, tools: 60, messages: 400, target: 10 },
  T: { bytes: 10_000, tools: 20, messages: 2, events: 200, target: 2.3 },
} satisfies Record<string, Size>;
export type SizeName = keyof typeof SIZES;

/**
 * `repeat`: one request over and over. `growing`: conversations of ten turns, each turn with other tools dropped.
 * `first-seen`: every request opens a conversation with its tools in another order, one of them never seen before.
 */
export const PATTERNS = ['repeat', 'growing', 'first-seen'] as const;
export type Pattern = (typeof PATTERNS)[number];

/** Stands wherever a conversation's number goes. */
export const SERIAL = '#SERIAL####';
const TURNS = 10;
/** What the bodies that are made beforehand may take up. */
const MEMORY_BYTES = 200_000_000;
const WORDS = 'the order was shipped on time and its invoice lists three items for one customer in Zürich'.split(' ');

/** One request and its reply, with `SERIAL` still in them. */
export interface Exchange {
  body: Buffer;
  serialsAt: number[];
  callId: string;
}

export interface Traffic {
  /** Played one after another, each time under a new serial. */
  conversations: Exchange[][];
  answer: Answer;
}

export function serialOf(conversation: number): string {
  return String(conversation).padStart(SERIAL.length, '0');
}

export function bodyOf({ body, serialsAt }: Exchange, serial: string): Buffer {
  const copy = serialsAt.length > 0 ? Buffer.from(body) : body;
  for (const at of serialsAt) copy.write(serial, at, 'latin1');
  return copy;
}

/** Prose with a line break and a quoted word in every line or so, as tool results have. */
function text(random: Random, length: number): string {
  let written = '';
  for (let count = 1; written.length < length; count++) {
    written += count % 24 === 0 ? `"${random.pick(WORDS)}".\n` : `${random.pick(WORDS)} `;
  }
  return written;
}

export function makeTraffic(format: Format, size: Size, pattern: Pattern, scale: number, seed: number): Traffic {
  const random = seededRandom(seed);
  const tools = toolLibrary({ count: size.tools, tokensEach: 100, seed });
  const stepCount = Math.floor((size.messages * scale - 2) / 2);
  const room = size.bytes * scale - JSON.stringify(tools).length - 40 * tools.length;
  const resultLength = Math.max(60, (room - 1000) / Math.max(1, stepCount) / 1.04 - 260);
  const name = tools[0]!.name;
  const step = (id: string, length: number): Step => ({ id, name, result: text(random, length) });
  const steps = Array.from({ length: stepCount }, (_, index) => step(`call_earlier_${index}`, resultLength));
  const instructions = text(random, stepCount > 0 ? 800 : Math.max(200, room - 300));
  const question = `Ticket ${pattern === 'repeat' ? 1 : SERIAL}: where is my order?`;
  const callId = (turn: number): string => `call_${SERIAL}_${turn}`;

  const exchange = (turn: number, offered: typeof tools, history: Step[]): Exchange => {
    const stream = size.events !== undefined;
    const body = Buffer.from(
      JSON.stringify(format.request({ instructions, question, steps: history, tools: offered, stream })),
    );
    const serialsAt: number[] = [];
    for (let at = body.indexOf(SERIAL); at !== -1; at = body.indexOf(SERIAL, at + 1)) serialsAt.push(at);
    return { body, serialsAt, callId: callId(turn) };
  };
  const growing = (): Exchange[] => {
    const history = [...steps];
    return Array.from({ length: TURNS }, (_, turn) => {
      if (turn === 0) return exchange(turn, tools, history);
      const dropped = random.shuffle(tools.slice(1)).slice(0, tools.length / 5);
      history.push(step(callId(turn - 1), Math.min(resultLength, 400)));
      return exchange(
        turn,
        tools.filter((tool) => !dropped.includes(tool)),
        history,
      );
    });
  };
  const dated = [{ ...tools[0]!, description: `As of ${SERIAL}.` }, ...tools.slice(1)];
  const count = Math.max(1, Math.min(200, Math.floor(MEMORY_BYTES / (size.bytes * scale * TURNS))));
  const conversations =
    pattern === 'repeat'
      ? [[exchange(0, tools, steps)]]
      : Array.from({ length: count }, () =>
          pattern === 'growing' ? growing() : [exchange(0, random.shuffle(dated), steps)],
        );

  const words = Array.from({ length: (size.events ?? 35) - 5 }, () => `${random.pick(WORDS)} `);
  const input = Math.round(conversations[0]!.at(-1)!.body.length / 4);
  return { conversations, answer: { words, call: { id: SERIAL, name }, tools, input } };
}
