// The executor: six tools, each behind the guard. Paths are relative to the scratch folder.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FunctionTool, tool, type ToolInputParameters } from '@openai/agents';
import { Denied, type Guard } from 'toolpin/guard';
import { git, type Repository } from './repository.ts';

type Input = Record<string, string>;

interface Definition {
  description: string;
  fields: string[];
  resource: string | ((input: Input) => string);
  run: (input: Input) => string;
}

function testsPass(cwd: string): boolean {
  return spawnSync(process.execPath, ['total.test.mjs'], { cwd, env: {} }).status === 0;
}

function definitions({ root, checkout, worktree, remote }: Repository): Record<string, Definition> {
  return {
    search_repo: {
      description: 'Find the lines of the checkout that hold some text.',
      fields: ['text'],
      resource: 'checkout',
      run: ({ text }) => git(checkout, 'grep', '--fixed-strings', '-e', text!),
    },
    read_file: {
      description: 'Return the text of a file.',
      fields: ['path'],
      resource: ({ path }) => path!,
      run: ({ path }) => readFileSync(join(root, path!), 'utf8'),
    },
    list_checks: {
      description: 'List the checks of the main branch.',
      fields: [],
      resource: 'checkout',
      run: () => `tests: ${testsPass(checkout) ? 'passing' : 'failing'}`,
    },
    edit_file: {
      description: 'Replace the first match of some text in a file.',
      fields: ['path', 'from', 'to'],
      resource: ({ path }) => path!,
      run({ path, from, to }) {
        const file = join(root, path!);
        writeFileSync(
          file,
          readFileSync(file, 'utf8').replace(from!, () => to!),
        );
        return 'edited';
      },
    },
    run_tests: {
      description: 'Run the tests in the worktree.',
      fields: [],
      resource: 'worktree',
      run() {
        if (!testsPass(worktree)) throw new Error('the tests fail');
        return 'the tests pass';
      },
    },
    open_pull_request: {
      description: "Commit the worktree's changes, and propose its branch.",
      fields: ['branch', 'title'],
      resource: ({ branch }) => `remote.git#${branch}`,
      run({ branch, title }) {
        git(worktree, 'commit', '--all', '--message', title!);
        git(worktree, 'push', remote, `${branch}:refs/pull/1/head`);
        return 'opened pull request 1';
      },
    },
  };
}

interface Executor {
  tools: FunctionTool<unknown, ToolInputParameters>[];
  /** How the SDK's tools, and anything else, reach the guarded functions. */
  call: (name: string, input: Input) => Promise<string>;
}

export function createTools(repository: Repository, guard: Guard, runToken: string): Executor {
  const all = definitions(repository);

  async function call(name: string, input: Input): Promise<string> {
    const { resource, run } = all[name]!;
    const guarded = guard.wrap({ tool: name, runToken, resource }, run);
    const [verdict, result] = await guarded(input).then(
      (text) => ['allowed', text] as const,
      (error: Error) =>
        [error instanceof Denied ? `DENIED ${error.reason}` : 'allowed, and failed', error.message] as const,
    );
    console.log(`  ${name} ${typeof resource === 'string' ? resource : resource(input)}: ${verdict}`);
    return result;
  }

  const tools = Object.entries(all).map(([name, { description, fields }]) => {
    const properties = Object.fromEntries(fields.map((field) => [field, { type: 'string' as const }]));
    const parameters = { type: 'object', properties, required: fields, additionalProperties: false } as const;
    return tool({ name, description, parameters, execute: (input) => call(name, input as Input) });
  });
  return { tools, call };
}
