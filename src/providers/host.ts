import type { IncomingHttpHeaders } from 'node:http';
import type { Upstream } from '../domain/caller.ts';
import type { Endpoint, FormatName } from '../domain/endpoint.ts';
import type { Capabilities, Terms } from '../domain/model.ts';

/** A kind of server: which wire format each of its paths speaks, and what its models can do there. */
export interface Host {
  /** The format whose errors its clients understand, and that its stored replies and its WebSocket speak. */
  readonly format: FormatName;
  /** The same for one path, on a host that serves several makers' APIs. */
  formatAt?(path: string): FormatName | undefined;
  /** What a POST to this path calls. `path` follows the app's base URL. */
  endpointFor(path: string, upstream: Upstream): Endpoint | undefined;
  /** The same, for a WebSocket. */
  socketFor?(path: string, upstream: Upstream): Endpoint | undefined;
  /** The id of the stored reply that a request fetches. */
  storedReplyFor?(method: string, path: string): string | undefined;
  /** The upstream's path, if that is not simply `base` and then `path`. */
  joinPath?(base: string, path: string): string;
  /** Where a path asks for a stream, the one that asks for a whole reply. It is the upstream's, with its query. */
  unstreamedPath?(path: string): string;
  /** Whether a request's headers have the host run something, as it would again for a ping. */
  forbidsPings?(headers: IncomingHttpHeaders): boolean;
  /**
   * For a token that its app soon replaces: the account that the request claims, and that the host will check the token
   * against, or `''` if it names none. `path` is the whole path at the upstream.
   */
  shortLivedAccount?(headers: IncomingHttpHeaders, path: string): string | undefined;
  /** Its id in the package of prices, where its URLs are too many to tell by. */
  readonly priceList?: string;
  /** It may be a gateway, which takes a route before a model's name. */
  readonly takesRoutes?: boolean;
  /** A model's name, less what is particular to one account. */
  modelNamed?(id: string): string;
  /** Where a model differs from one that nothing is known of. */
  capabilitiesOf(model: string, upstream: Upstream, terms: Terms): Partial<Capabilities>;
}

/** The first row that matches wins. */
export type ModelTable = readonly (readonly [RegExp, Partial<Capabilities>])[];

export function lookUpModel(table: ModelTable, model: string): Partial<Capabilities> | undefined {
  return table.find(([pattern]) => pattern.test(model))?.[1];
}
