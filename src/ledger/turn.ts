import type { Mode } from '../config/config.ts';

/** What a prompt's cache entry depended on. A miss is explained by comparing two. */
export interface Footprint {
  at: number;
  model: string;
  settings: Readonly<Record<string, string>>;
  instructions: string;
  /** The id of the list sent. */
  sent: string;
  sentBytes: number;
  /** The hash of the whole prompt but its tools. */
  link: string;
  tokens: number;
  /** The provider gave no count, so `tokens` was worked out from bytes. */
  guessed?: true | undefined;
  /** toolpin added a cache marker to the opening. */
  markedOpening?: true | undefined;
}

/** A list that a lane would have sent. */
export interface Imagined {
  set: number;
  bytes: number;
  /** The part of `bytes` that is at the head of the prompt, if the rest is in-band. */
  head?: number | undefined;
  /** It is the agent's pin as that stood at this serial. */
  serial?: number | undefined;
}

/** A tool's place in the list sent, or else its spelling. */
export type ToolReference = number | string;

/** An in-band change: its place, and the tools that it adds, returns and removes. */
export type StoredChange = [at: number, added: ToolReference[], returned: ToolReference[], removed: ToolReference[]];

/** The record of one answered request, which the conversation's next request finds. Hashes and counts only. */
export interface Turn extends Footprint {
  /** Counts from 0, where toolpin first met the conversation. */
  number: number;
  agent: string;
  /** Its conversation's id in the run that it was sent under. */
  conversation?: string | undefined;
  mode: Mode;
  holdout?: true | undefined;
  /** The set of the app's own list. */
  declared: number;
  declaredBytes: number;
  /** How many of its turns changed that set. */
  churn: number;
  /** The id of a list of all that this conversation has declared, if that is not the list sent. */
  owned?: string | undefined;
  /** Another conversation reached this very turn with other tools. */
  alike?: true | undefined;
  changes?: StoredChange[] | undefined;
  /** A compaction in its history carried changes of toolpin's. */
  carried?: true | undefined;
  /** The size of a change that came after the last cache marker, and so was not written. */
  tailBytes?: number | undefined;
  /** How many items its history had. */
  length: number;
  /** toolpin added a cache marker. */
  marked?: true | undefined;
  /** Some turn of this conversation lent tools. */
  lent?: true | undefined;
  /** Why this conversation is lent nothing any more. */
  stopped?: string | undefined;
  /** What it has paid over going direct. */
  debt: number;
  /** Packed. */
  depths: string;
  /** Left out while they equal the app's own list. */
  kept?: Imagined | undefined;
  pin?: Imagined | undefined;
  /** A checksum per history item. */
  items: string;
  restated: number;
  instructionBytes: number;
  /** The input tokens of the conversation's first turn, on this turn's list: a read short of this is stuck at the opening. */
  firstTokens: number;
  /** The provider was sure to cache this turn's history, or has just read some without a marker. */
  dependable: boolean;
  missed?: true | undefined;
  /** The tokens that the provider reported as read from its cache, and as written to it after those. */
  read?: number | undefined;
  written?: number | undefined;
  /** Checksums of the openings that the conversation had before this one, the latest first. */
  formerOpenings?: number[] | undefined;
  /** How many turns in a row, up to this one, had an opening that was new to it. */
  shifts?: number | undefined;
  /** On a record found by a response's id: how to show that response. */
  view?: { offered: (number | string)[]; lent: string[]; maskedMode: string | undefined } | undefined;
}
