import type { ErrorReply } from '../apis/api.ts';

/** Every error that toolpin itself answers with. A failure that a retry cannot mend is a 4xx. */
export const ERRORS = {
  bad_path: 400,
  bad_tenant: 400,
  bad_token: 401,
  foreign_origin: 403,
  unknown_upstream: 404,
  body_too_large: 413,
  call_withheld: 422,
  no_websocket: 426,
  client_closed: 499,
  internal_error: 500,
  upstream_unreachable: 502,
  upstream_cut: 502,
  reply_too_large: 502,
  reply_unreadable: 502,
  mask_ignored: 502,
  shutting_down: 503,
  overloaded: 503,
} as const;

export type ErrorCode = keyof typeof ERRORS;

/** Its message is shown to the app, so it never holds a URL, a header or a prompt. */
export class ProxyError extends Error implements ErrorReply {
  readonly status: number;
  readonly code: `toolpin_${ErrorCode}`;

  constructor(code: ErrorCode, cause: string) {
    super(`toolpin: ${cause}`);
    this.status = ERRORS[code];
    this.code = `toolpin_${code}`;
  }
}

export function overloaded(): ProxyError {
  return new ProxyError('overloaded', 'too many large messages are in flight at once. Try again.');
}

export function maskIgnored(): ProxyError {
  return new ProxyError(
    'mask_ignored',
    'the model called a tool that this request did not offer, so the reply was withheld. A retry goes out unchanged.',
  );
}
