import type { Store } from '../../../src/store/store.ts';

export type Health = 'up' | 'dead' | 'hanging';

/** A store whose every call fails as `health` says. */
export function failingStore(store: Store, health: () => Health): Store {
  return new Proxy(store, {
    get:
      (target: any, method: string) =>
      (...parameters: unknown[]) => {
        const state = health();
        if (state === 'up') return target[method](...parameters);
        return state === 'dead' ? Promise.reject(new Error('the store is down')) : new Promise(() => {});
      },
  });
}
