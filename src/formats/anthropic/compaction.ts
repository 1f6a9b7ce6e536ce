import type { Span, Value } from '../../base/json/scan.ts';
import { wholeMember } from '../../base/json/splice.ts';
import type { Compaction } from '../../domain/prompt.ts';
import type { Tool } from '../../domain/tool.ts';
import type { Body } from './body.ts';
import { TOOLS } from './tools.ts';

export interface Summary extends Compaction {
  /** The member that lists the carried changes. */
  changesMember: Span | undefined;
}

function netChanges({ json }: Body, bytes: Buffer, changes: readonly Span[]): Compaction['carried'] {
  const added: Tool[] = [];
  const removed: string[] = [];
  for (const change of changes) {
    const members = json.members(change);
    const tool = json.members(members.get('tool'));
    const [definition, name] = [tool.get('definition'), json.string(tool.get('name'))];
    if (definition) added.push(TOOLS.tool(bytes.subarray(definition.start, definition.end)));
    else if (name !== undefined && json.string(members.get('type')) === 'tool_removal') removed.push(name);
  }
  return { added, removed };
}

/** The last compaction that made a summary. An app that does not send the beta cannot have made the changes in it. */
export function findSummary(body: Body, bytes: Buffer, appSendsBeta: boolean): Summary | undefined {
  const { json, messages } = body;
  const isSummary = (block: Value): boolean =>
    body.typeOf(block) === 'compaction' && json.isString(body.get(block, 'content'));
  const index = messages.findLastIndex((message) => body.blocksOf(message).some(isSummary));
  const block = body.blocksOf(messages[index]).findLast(isSummary);
  if (!block) return undefined;
  const changes = json.members(block).get('tool_changes');
  const carried = changes?.elements?.length ? netChanges(body, bytes, changes.elements) : undefined;
  return {
    index,
    carried,
    mayBeApps: appSendsBeta,
    changesMember: changes && carried && wholeMember(json, changes),
  };
}
