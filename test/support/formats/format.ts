/** A tool that the app runs, in no provider's format. */
export type Definition = { name: string; description: string; parameters: object };

export type Call = { id: string; name: string };

export type Message =
  | { role: 'user'; text: string }
  | { role: 'assistant'; text: string; calls: Call[] }
  | { role: 'tool'; call: Call; text: string };

export type Choice = 'auto' | 'required' | 'none' | { force: string } | { allow: string[]; required: boolean };

/** Who keeps the history: the app, or the provider under the last reply's id or under a conversation's. */
export type Link = 'history' | 'reply-id' | 'conversation-id';

/** A request in no provider's format. A format leaves out what it cannot say. */
export type Ask = {
  instructions: string;
  history: Message[];
  tools: Definition[];
  /** Offers tools that the provider runs, with this credential. */
  hosted?: string | undefined;
  choice?: Choice | undefined;
  parallelCalls?: boolean | undefined;
  parent?: { link: Link; id: string } | undefined;
  stream?: boolean | undefined;
  /** Writes the tools with other whitespace, escapes, key order and order of `required`. */
  respelled?: boolean | undefined;
  /** Further members of the body, in the format's own words. */
  extra?: object | undefined;
};

export type Target = { origin: string; key: string; tenant?: string | undefined; base?: string | undefined };

export type Answer = {
  ok: boolean;
  id: string | undefined;
  text: string;
  /** Every call that any part of the reply showed, even if it failed later. */
  calls: Call[];
  /** Everything that the app received. */
  raw: string;
  /** Each time the reply shows the request's tools and choice, what they say. */
  echoes: Pick<View, 'seen' | 'callable' | 'required'>[];
};

/** What a request body means to the model, however the format says it. */
export type View = {
  /** The definitions that the model sees, by name. Equal for definitions that differ only in spelling. */
  seen: Map<string, string>;
  /** Sorted. */
  callable: string[];
  required: boolean;
  /** The tools at the head of the prompt, as the provider's cache reads them. */
  head: string;
  /** The body's text, less the parts that toolpin may change. */
  rest: string;
  /** The body's text, less what toolpin may add to any request, such as a wish for usage. */
  whole: string;
};

/** One wire format, as the promises see it. */
export interface Format {
  name: string;
  links: Link[];
  /** What comes before the provider's own path at toolpin. */
  base?: string;
  /** Settings without which toolpin would not lend. */
  env?: Record<string, string>;
  /** What the promises count elsewhere, and toolpin never does in this format. */
  never?: string[];
  /** It has no masks, so what goes wrong with a mask elsewhere goes wrong with a change here. */
  inBandOnly?: boolean;
  build(ask: Ask): string;
  send(target: Target, body: string): Promise<Answer>;
  view(body: string): View;
}
