// Values of the benchmarks' options.
import { InvalidArgumentError, Option } from 'commander';

export function positive(text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0) throw new InvalidArgumentError('Give a number above 0.');
  return value;
}

export const wholeFrom =
  (least: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least}.`);
  };

export function listOption(flags: string, names: readonly string[], note = ''): Option {
  return new Option(flags, `any of ${names.join(', ')}${note}`).default(names, 'all').argParser((text) => {
    return text.split(',').map((asked) => {
      const name = names.find((each) => each.toLowerCase() === asked.trim().toLowerCase());
      if (name === undefined) throw new InvalidArgumentError(`Choose from ${names.join(', ')}.`);
      return name;
    });
  });
}
