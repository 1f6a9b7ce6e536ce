import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { type Operation, OPERATIONS, type Role } from './operations.ts';
import { failure } from './schemas.ts';

export function tokenSetting(role: Role): string {
  return `TOOLPIN_${role.toUpperCase()}_TOKEN`;
}

function schemaOf(type: z.ZodType): object {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(type);
  return schema;
}

function contentOf(type: z.ZodType): object {
  const schema = type === failure ? { $ref: '#/components/schemas/Failure' } : schemaOf(type);
  return { 'application/json': { schema } };
}

function describe({ name, summary, role, id, body, replies }: Operation): object {
  const responses = Object.entries({ ...replies, 400: failure, 401: failure }).map(([status, type]) => [
    status,
    { description: STATUS_CODES[status], content: contentOf(type) },
  ]);
  return {
    operationId: name,
    summary,
    security: [{ [role]: [] }],
    ...(id && { parameters: [{ name: 'id', in: 'path', required: true, schema: schemaOf(id) }] }),
    ...(body && { requestBody: { required: true, content: contentOf(body) } }),
    responses: Object.fromEntries(responses),
  };
}

export function openApi(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const operation of OPERATIONS) {
    (paths[operation.path.replace(':id', '{id}')] ??= {})[operation.method.toLowerCase()] = describe(operation);
  }
  const bearer = (role: Role): object => ({ type: 'http', scheme: 'bearer', description: tokenSetting(role) });
  return {
    openapi: '3.1.0',
    info: { title: 'toolpin grants', version: '1', description: "Served on toolpin's admin port." },
    paths,
    components: {
      schemas: { Failure: schemaOf(failure) },
      securitySchemes: { issuer: bearer('issuer'), executor: bearer('executor') },
    },
  };
}
