import type { OutboundRequest } from '../../lib/ports/outbound.ts';
import { DAY, MINUTE, SECOND } from './timeline.ts';

export interface RecordedCall {
  key: string;
  path: string;
  /** Every call names its run, its step and its flow version. */
  body: { run: string; step: string; flowVersion: number; value: unknown; signalUrl?: string };
  eventIndex: number;
  time: number;
}

/** The server for every outbound call. It echoes the call's value; the path selects a failure mode. */
export class FakeHttpService {
  readonly calls: RecordedCall[] = [];
  private readonly simulation;

  constructor(simulation) {
    this.simulation = simulation;
  }

  handleRequest({ url, headers, body: text }: OutboundRequest) {
    const { random, timeline } = this.simulation;
    const body = JSON.parse(String(text));
    const call = {
      key: headers['idempotency-key'],
      path: url.pathname,
      body,
      eventIndex: timeline.eventIndex,
      time: timeline.now,
    };
    const previousAttempts = this.calls.filter(({ key }) => key === call.key).length;
    this.calls.push(call);
    this.simulation.recordTrace(`call ${call.key} ${body.step}`);
    if (call.path === '/callback' && previousAttempts === 0) this.sendSignal(body);
    const isRejected = call.path === '/validate' && body.value === 'bad';
    const status = (isRejected && 400) || (call.path === '/flaky' && previousAttempts < 2 && 503) || 200;
    const responseBody = Buffer.from(JSON.stringify({ value: body.value }));
    return {
      response: { status, headers: { 'content-type': 'application/json' }, body: responseBody },
      crashesCaller: body.value === 'poison',
      ms:
        call.path === '/slow'
          ? random.nextInt(20 * SECOND, 100 * SECOND)
          : random.nextInt(1, random.pick([20, 20, 2000])),
    };
  }

  /** Once the signal has been accepted it is never sent again, so a run that loses it never ends. */
  private async sendSignal({ signalUrl, value }: RecordedCall['body']): Promise<void> {
    const { random, timeline, client } = this.simulation;
    for (
      let delayMs = random.nextInt(1, random.pick([50, 2 * SECOND, MINUTE]));
      ;
      delayMs = Math.min(2 * delayMs + SECOND, 30 * DAY)
    ) {
      await timeline.sleep(delayMs);
      const { status } = await client.requestWithRetry('POST', `${new URL(signalUrl).pathname}/paid`, { paid: value });
      if (status !== 409) return;
    }
  }
}
