// Loads what a matched turn refers to, and finds where the request's history first differs from that turn's.
import type { Previous } from '../domain/lookup.ts';
import type { Model } from '../domain/model.ts';
import type { Layout } from '../domain/plan.ts';
import type { Prompt } from '../domain/prompt.ts';
import { NO_TOOLS, toolList, type ToolList } from '../domain/tool.ts';
import type { StoredLayout } from '../domain/turn.ts';
import type { Definitions } from './definitions.ts';
import type { Matches } from './find-turn.ts';
import { loadChanges } from './layouts.ts';
import { decodeChecksums } from './prompt-hashes.ts';

/** What is needed of the request. None of it refers to the body's bytes, which a late answer may outlive. */
interface Request {
  readonly matchedIn: string;
  readonly hashes: { readonly items: Uint32Array };
  readonly lastReply: { readonly index: number } | undefined;
}

function shadowOf(stored: StoredLayout | undefined, list: ToolList | undefined): Omit<Layout, 'changes'> | undefined {
  return stored && list && { list, tokens: stored.tokens > Math.round(list.tokens) ? stored.tokens : list.tokens };
}

export async function loadPrevious(
  definitions: Definitions,
  { prompt, model }: { readonly prompt: Pick<Prompt, 'tools'>; readonly model: Model },
  { matchedIn: scope, hashes: { items }, lastReply }: Request,
  { likely, lending }: Matches,
  readAt: number | undefined,
): Promise<{ previous?: Previous; itemsBefore?: number[] | undefined }> {
  const { turn, exact, replyAt } = likely;
  // After a turn on another model, a conversation goes back to the layout that its reasoning is bound to.
  const { bound, layout: sent } = turn.tools;
  const isRestored = typeof bound === 'object' && model.capabilities.binding !== 'none';
  const stored = isRestored ? bound : sent;
  const { kept, pin } = turn.shadows;
  const ids = [stored.list, turn.sent.declared, lending?.turn.tools.owned, kept?.list, pin?.list];
  const [list, declared, listed = NO_TOOLS, keptList, pinList] = await definitions.lists(scope, ids, prompt.tools);
  const changes = list && stored.changes ? await loadChanges(definitions, scope, list, stored.changes) : [];
  const layout = list && changes && { list, changes, tokens: stored.changes ? stored.tokens : list.tokens };
  const common = typeof lending?.owns === 'object' ? new Set(lending.owns) : undefined;
  const owned = common ? toolList(listed.tools.filter(({ hash }) => common.has(hash))) : listed;
  const shadows = { kept: shadowOf(kept, keptList), pin: shadowOf(pin, pinList) };

  const texts = exact || !turn.history.items ? undefined : await definitions.blocks(scope, turn.history.items);
  const itemsBefore = texts?.flatMap(decodeChecksums);
  const differs = itemsBefore?.findIndex((sum, index) => index >= items.length || sum !== (items[index]! & 0xffff));
  const firstEdit = exact || differs === -1 ? undefined : (differs ?? 0);
  const proven = likely.owns === 'all';
  return {
    previous: {
      turn,
      isExact: exact,
      firstEdit,
      replyAt,
      lastReplyAt: lastReply?.index ?? 0,
      readAt,
      proven,
      owned,
      declared,
      layout,
      isRestored,
      shadows,
    },
    itemsBefore,
  };
}
