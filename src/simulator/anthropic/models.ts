export type ModelRules = {
  floorTokens: number;
  /** Whether it takes system messages, and tool changes in them. */
  inBand: boolean;
  /** Whether thinking is tied to its prefix. With `by-account`, a mismatch is refused for some accounts only. */
  binding: 'always' | 'by-account' | 'none';
};

/** Any name is served. One that names no known family behaves as an older model. */
export function rulesFor(model: string): ModelRules {
  const [, family, major = 0, minor = 0] = /(opus|sonnet|haiku|fable|mythos)-(\d)(?:[-.](\d))?(?!\d)/.exec(model) ?? [];
  const version = Number(major) * 10 + Number(minor);
  const from = (first: number): boolean => version >= first;
  const binding = (always: number, byAccount: number): ModelRules['binding'] =>
    from(always) ? 'always' : from(byAccount) ? 'by-account' : 'none';
  switch (family) {
    case 'fable':
    case 'mythos':
      return { floorTokens: 512, inBand: true, binding: binding(family === 'fable' ? 52 : 51, 51) };
    case 'opus': {
      const floorTokens = from(50) ? 512 : ({ 45: 4096, 46: 4096, 47: 2048 }[version] ?? 1024);
      return { floorTokens, inBand: from(48), binding: binding(56, 55) };
    }
    case 'haiku':
      return { floorTokens: from(55) ? 512 : 4096, inBand: from(55), binding: binding(Infinity, 55) };
    default:
      return { floorTokens: from(55) ? 512 : 1024, inBand: from(55), binding: binding(56, 55) };
  }
}
