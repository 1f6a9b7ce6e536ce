import { h } from '../dom.ts';
import { section } from '../parts.ts';

export const notices = section('section.notices', 'Notices', ({ simulated, store }) => [
  simulated &&
    h(
      'p.notice',
      { 'data-key': 'demo' },
      h('strong', {}, 'Simulated traffic. '),
      'The proxy is real; the apps, the provider and its cache are not.',
    ),
  !store.up &&
    h(
      'p.notice.bad',
      { role: 'alert' },
      h('strong', {}, 'The store is down. '),
      'Requests pass as the app sent them, and may miss the cache. ',
      h('a', { href: 'runbooks#toolpinstoredown' }, 'Runbook'),
    ),
]);
