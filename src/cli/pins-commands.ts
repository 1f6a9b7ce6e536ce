import { type Command, Option } from 'commander';
import type { PinsOptions } from './pins.ts';

const AGENT = ['--agent <id>', 'only this agent, as pins list names it'] as const;
const OUT = ['-o, --out <file>', 'the pin file (standard output)'] as const;
const JSON_OUTPUT = ['--json', 'print JSON'] as const;

export function addPinsCommands(program: Command): void {
  const pins = program.command('pins').description("build pin files, and manage a running proxy's pins");
  const load = () => import('./pins.ts');
  const remote = (usage: string, description: string, run: 'list' | 'show' | 'exportPins' | 'reset' | 'purge') =>
    pins
      .command(usage)
      .description(description)
      .option('--admin-url <url>', 'the admin port (from the settings); TOOLPIN_ADMIN_TOKEN is sent to it')
      .addHelpText('after', '\nThe tenant - stands for requests that name none.')
      .action(async (tenant: string, options: PinsOptions) => (await load())[run](tenant, options));

  remote('list [tenant]', 'list the pins, one for each agent', 'list').option(...JSON_OUTPUT);
  remote('show <tenant>', "show the pins' tools; with --agent, their definitions too", 'show')
    .option(...AGENT)
    .option(...JSON_OUTPUT);
  remote('export <tenant>', 'write the pins as a pin file', 'exportPins')
    .option(...AGENT)
    .option(...OUT);
  remote('reset <tenant>', 'forget the pins, and leave running conversations alone', 'reset').option(...AGENT);
  remote('purge <tenant>', "delete all of a tenant's state", 'purge');

  pins
    .command('build <lists...>')
    .description('make a pin file from JSON tool lists: OpenAI, Anthropic, Gemini, MCP tools/list, or request bodies')
    .option(...OUT)
    .option('--check', 'write nothing, and fail with a diff if --out has drifted')
    .addOption(new Option('--strict <value>', 'the strict of tools that do not say').choices(['true', 'false']))
    .action(async (lists: string[], options: PinsOptions) => (await load()).build(lists, options));
}
