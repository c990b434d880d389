import type { OpenQuestion } from '../../call/asking/questions.js';
import { Stamped } from '../../call/method-result.js';
import { resultJson, Serialized, type Result } from '../../protocol/encode.js';
import type { CacheHints, Implementation } from '../../protocol/types.js';
import { isObject, type JsonObject } from '../../support/json.js';
import { Meta } from '../versions.js';

/** Gives results the members that every 2026-07-28 result has. */
export class Stamper {
  readonly #meta: JsonObject;
  readonly #metaMember: string;

  constructor({ name, version }: Implementation) {
    this.#meta = { [Meta.serverInfo]: { name, version } };
    this.#metaMember = `"_meta":${JSON.stringify(this.#meta)}`;
  }

  complete(result: Result, hints: Required<CacheHints> | undefined): string {
    if (
      !(result instanceof Serialized) &&
      (hints || result._meta !== undefined || result.resultType !== undefined)
    ) {
      const { resultType = 'complete', _meta } = result;
      return JSON.stringify({
        ...(resultType === 'complete' && hints && { ttlMs: hints.ttlMs, cacheScope: hints.scope }),
        ...result,
        resultType,
        _meta: { ...this.#meta, ...(isObject(_meta) && _meta) },
      });
    }

    // The usual result has none of these members, so they are added to its JSON without a copy.
    const json = resultJson(result);
    const members = json.length > 2 ? `${json.slice(1, -1)},` : '';
    const hintMembers = hints ? `"ttlMs":${hints.ttlMs},"cacheScope":"${hints.scope}",` : '';
    return `{"resultType":"complete",${members}${hintMembers}${this.#metaMember}}`;
  }

  /** `state` has no character that JSON escapes. */
  inputRequired(questions: ReadonlyMap<string, OpenQuestion>, state: string): Stamped {
    let requests = '';
    for (const [key, { request }] of questions)
      requests += `,${JSON.stringify(key)}:${JSON.stringify(request)}`;
    const members = `"inputRequests":{${requests.slice(1)}},"requestState":"${state}"`;
    return new Stamped(`{"resultType":"input_required",${members},${this.#metaMember}}`);
  }
}
