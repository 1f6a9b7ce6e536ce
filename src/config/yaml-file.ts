import { dirname, resolve } from 'node:path';
import type * as Yaml from 'yaml';
import { z } from 'zod';
import { ConfigError } from '../base/config-error.ts';
import { isFields } from '../base/json/values.ts';
import { lazyLibrary } from '../base/lazy.ts';
import { didYouMean } from '../base/suggest.ts';
import { printable } from '../base/text.ts';
import { readTextFile } from './text-file.ts';

const yaml = lazyLibrary<typeof Yaml>('yaml');

export type KeyPath = readonly PropertyKey[];

const MAX_FAULTS = 5;
const SHAPES: Record<string, string> = { array: 'a list', string: 'a single value' };

function lowerCaseKeys(value: unknown): unknown {
  if (!isFields(value)) return value;
  const spell = (key: string): string => (Object.hasOwn(value, key.toLowerCase()) ? key : key.toLowerCase());
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [spell(key), child]));
}

/** A mapping with fixed keys, in any letter case. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === 'unrecognized_keys'
      ? `is not a known key; ${didYouMean(issue.keys[0]!, known) ?? `the keys here are ${known.join(', ')}`}`
      : undefined;
  return z.preprocess(lowerCaseKeys, z.strictObject(shape, { error }));
}

/** A list, or its one item. */
export function oneOrMore<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((value) => (typeof value === 'string' ? [value] : value), z.array(item));
}

function plainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_key') return `has a name that ${issue.issues[0]?.message}`;
  if (issue.code !== 'invalid_type') return undefined;
  return issue.input === undefined ? 'is missing' : `must be ${SHAPES[issue.expected] ?? '"key: value" lines'}`;
}

/** A YAML file whose errors name the line and the key, and never quote a value. Every value is read as text. */
export class YamlFile {
  readonly path: string;
  readonly #lines = new (yaml().LineCounter)();
  readonly #document: Yaml.Document;

  /** With no `path`, it is an empty file. */
  constructor(path: string | undefined) {
    this.path = path ?? '';
    const options = { schema: 'failsafe', merge: true, prettyErrors: false, lineCounter: this.#lines };
    // The parser takes a lone CR for text, so a leading comment would swallow the whole file.
    const text = path === undefined ? '' : readTextFile(path).replace(/\r\n?/g, '\n');
    const document = (this.#document = yaml().parseDocument(text, options));
    const [error] = [...document.errors, ...document.warnings];
    if (error) {
      const cause = error.code === 'MULTIPLE_DOCS' ? 'a second document starts here' : error.message.split(/: | "/)[0];
      throw new ConfigError(`${this.#at(error.pos[0])}: not valid YAML: ${cause}`);
    }
    yaml().visit(document, {
      Alias: (_, alias) => {
        if (alias.resolve(document)) return;
        throw new ConfigError(`${this.#at(alias.range?.[0])}: a value that starts with * needs quotes`);
      },
    });
  }

  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    const parsed = schema.safeParse(this.#values(), { error: plainWords });
    if (parsed.success) return parsed.data;
    // A mistyped key is also a missing one, and the typo is the cause.
    const typos = parsed.error.issues.flatMap((issue) =>
      issue.code === 'unrecognized_keys' ? [{ ...issue, path: [...issue.path, issue.keys[0]!] }] : [],
    );
    const faults = (typos.length > 0 ? typos : parsed.error.issues).slice(0, MAX_FAULTS);
    throw new ConfigError(faults.map(({ path, message }) => this.fault(path, message).message).join('; '));
  }

  fault(keys: KeyPath, cause: string): ConfigError {
    const name = keys.map((key) => (typeof key === 'number' ? `[${key}]` : `.${printable(String(key), 64)}`)).join('');
    return new ConfigError(`${this.#at(this.#offsetOf(keys))}: ${name.slice(1) || 'the file'} ${cause}`);
  }

  /** Whether a key is there at all, with or without a value. */
  has(keys: KeyPath): boolean {
    return this.#document.hasIn(keys);
  }

  /** Reads a file that this one names, relative to this one. */
  follow<Result>(keys: KeyPath, path: string, read: (path: string) => Result): Result {
    try {
      return read(resolve(dirname(this.path), path));
    } catch (error) {
      throw error instanceof ConfigError ? this.fault(keys, `is unusable: ${error.message}`) : error;
    }
  }

  /** A key with no value, as when all beneath it is commented out, is unset. */
  #values(): unknown {
    const document = this.#document.clone();
    yaml().visit(document, {
      Pair: (_, { value }) =>
        value === null || (yaml().isScalar(value) && value.type === 'PLAIN' && /^(|~|null)$/i.test(value.source ?? ''))
          ? yaml().visit.REMOVE
          : undefined,
    });
    try {
      return document.toJS() || {};
    } catch (error) {
      throw this.fault([], `is not valid YAML: ${(error as Error).message}`);
    }
  }

  #offsetOf(keys: KeyPath): number | undefined {
    let node: unknown = this.#document.contents;
    let offset: number | undefined;
    for (const key of keys) {
      const pairs = yaml().isMap(node) ? node.items : [];
      const pair =
        pairs.find((item) => String(item.key) === key) ?? pairs.find((item) => String(item.key).toLowerCase() === key);
      node = yaml().isSeq(node) ? node.items[Number(key)] : pair?.value;
      const place = pair?.key ?? node;
      if (yaml().isNode(place)) offset = place.range?.[0];
    }
    return offset;
  }

  #at(offset = 0): string {
    return `${printable(this.path, 400)}:${this.#lines.linePos(offset).line || 1}`;
  }
}
