import { hash } from 'node:crypto';

/** 132 bits: enough that nobody can find two inputs with one digest. */
export const DIGEST_LENGTH = 22;

export function digest(data: string | Buffer): string {
  return hash('sha256', data, 'base64url').slice(0, DIGEST_LENGTH);
}

const WEIGHT_RANGE = 2 ** 48;

/** A digest as a number. Weights add up, so a set's weight does not depend on its order. Used for estimates only. */
export function weightOf(digested: string): number {
  return Buffer.from(digested.slice(0, 8), 'base64url').readUIntBE(0, 6);
}

export function addWeights(a: number, b: number): number {
  const sum = a + b;
  return sum < WEIGHT_RANGE ? sum : sum - WEIGHT_RANGE;
}
