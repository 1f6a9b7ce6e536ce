import { Refusal } from './types.ts';

/** OpenAI's two APIs. */
export type Api = 'responses' | 'chat';
export type Json = Record<string, unknown>;

export function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A member of a value that may not be an object. */
export function member(value: unknown, key: string): unknown {
  return isObject(value) ? value[key] : undefined;
}

export function invalid(param: string | null, message: string, code: string | null = 'invalid_value'): Refusal {
  return new Refusal(400, message, param, code);
}

function wrongType(value: unknown, param: string, expected: string): Refusal {
  return value === undefined
    ? invalid(param, `Missing required parameter: '${param}'.`, 'missing_required_parameter')
    : invalid(param, `Invalid type for '${param}': expected ${expected}.`, 'invalid_type');
}

export function objectAt(value: unknown, param: string): Json {
  if (!isObject(value)) throw wrongType(value, param, 'an object');
  return value;
}

export function stringAt(value: unknown, param: string): string {
  if (typeof value !== 'string') throw wrongType(value, param, 'a string');
  return value;
}

export function arrayAt(value: unknown, param: string, { min = 0, max = Infinity } = {}): unknown[] {
  if (!Array.isArray(value)) throw wrongType(value, param, 'an array');
  if (value.length < min) {
    throw invalid(
      param,
      `Invalid '${param}': empty array. Expected an array with minimum length ${min}.`,
      'empty_array',
    );
  }
  if (value.length > max) {
    const message = `Invalid '${param}': array too long. Expected an array with maximum length ${max}, but got an array with length ${value.length} instead.`;
    throw invalid(param, message, 'array_above_max_length');
  }
  return value;
}

export function oneOf<T extends string>(value: unknown, param: string, supported: readonly T[]): T {
  const text = stringAt(value, param);
  const match = supported.find((candidate) => candidate === text);
  if (match === undefined) {
    const list = supported.map((candidate) => `'${candidate}'`).join(', ');
    throw invalid(param, `Invalid value: '${text}'. Supported values are: ${list}.`);
  }
  return match;
}
