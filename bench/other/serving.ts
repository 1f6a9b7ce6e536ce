import { tempFolder } from '../../test/support/process.ts';
import { type Owner, withOwner } from '../owner.ts';
import { startToolpin } from '../speed/contenders.ts';
import { FORMATS } from '../speed/formats.ts';
import { drive } from '../speed/load.ts';
import { startProvider } from '../speed/provider.ts';
import { makeTraffic, SIZES } from '../speed/traffic.ts';
import { timed, timedCommand, type Timings } from './timing.ts';

const TENANTS = 500;

async function get(url: string): Promise<string> {
  const reply = await fetch(url);
  if (!reply.ok) throw new Error(`${url} answered ${reply.status}`);
  return reply.text();
}

/** The admin port and start-up, once each tenant has had a conversation of ten turns. */
export async function timeServing(owner: Owner, scale: number): Promise<Timings> {
  const format = FORMATS.chat;
  const traffic = makeTraffic(format, SIZES.S, 'growing', 1, 1);
  const provider = await startProvider(false);
  owner.teardown(() => provider.close());
  provider.answerWith(format, traffic.answer, false);
  const env = { TOOLPIN_STORE: tempFolder(owner) };
  const tenants = TENANTS * scale;
  const of = `, ${TENANTS} tenants`;

  const timings = await withOwner(async (running): Promise<Timings> => {
    const toolpin = await startToolpin(running, provider.url, env);
    const requests = 10 * tenants;
    await drive(toolpin, { format, traffic, stream: false, connections: 16, seconds: Infinity, tenants, requests });
    const { adminUrl } = toolpin;
    return {
      [`/metrics${of}`]: await timed(() => get(`${adminUrl}/metrics`)),
      [`the status page's poll${of}`]: await timed(() => get(`${adminUrl}/api/status?range=24h`)),
      [`the status page's pins${of}`]: await timed(() => get(`${adminUrl}/api/status/pins`)),
      [`toolpin pins list${of}`]: await timedCommand(['pins', 'list'], { TOOLPIN_ADMIN_PORT: new URL(adminUrl).port }),
    };
  });
  timings[`start and stop${of}`] = await timed(() => withOwner((each) => startToolpin(each, provider.url, env)));
  return timings;
}
