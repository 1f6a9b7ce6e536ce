function unused(): never {
  throw new Error('no route has a fastify schema');
}

/** Options for fastify. Its own compilers would load ajv, which is a tenth of toolpin's start-up. */
export const NO_SCHEMAS = {
  schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
};
