import { calcPrice, type ModelPrice } from '@pydantic/genai-prices';
import type { Usage } from '../ledger/report.ts';

/** Dollars per input token. */
export interface Rates {
  input: number;
  read: number;
  write: number;
  writeLong: number;
}

/** A model's rates, which may depend on the size of the prompt. */
export type Tariff = (inputTokens: number) => Rates;

export interface PriceOverride {
  matches: (model: string) => boolean;
  tariff: Tariff;
}

/** What the planner weighs with when a model has no price. Only the ratios matter, and they are never shown. */
export const RELATIVE_RATES: Rates = { input: 1, read: 0.1, write: 1.25, writeLong: 2 };

function perToken(price: ModelPrice[string], inputTokens: number): number | undefined {
  if (price === undefined) return undefined;
  if (typeof price === 'number') return price / 1e6;
  return (price.tiers.findLast((tier) => inputTokens > tier.start)?.price ?? price.base) / 1e6;
}

export function tariffFrom(price: ModelPrice): Tariff | undefined {
  if (price.input_mtok === undefined) return undefined;
  return (inputTokens) => {
    const input = perToken(price.input_mtok, inputTokens) ?? 0;
    const write = perToken(price.cache_write_mtok, inputTokens) ?? input;
    return {
      input,
      read: perToken(price.cache_read_mtok, inputTokens) ?? input,
      write,
      // OpenAI's 12-hour entries, which the package does not list, cost twice its 30-minute ones.
      writeLong: perToken(price.cache_write_1h_mtok, inputTokens) ?? 2 * write,
    };
  };
}

export function publishedTariff(model: string, now: number): Tariff | undefined {
  const found = calcPrice({ input_tokens: 1 }, model, { timestamp: new Date(now) });
  return found ? tariffFrom(found.model_price) : undefined;
}

export function inputCost({ input, cached = 0, written, writtenLong = 0 }: Usage, rates: Rates): number {
  const plain = Math.max(0, input - cached - written);
  return (
    plain * rates.input + cached * rates.read + (written - writtenLong) * rates.write + writtenLong * rates.writeLong
  );
}
