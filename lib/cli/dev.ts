import { once } from 'node:events';
import type { Server } from 'node:http';
import { flushCompileCache } from 'node:module';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { createConsoleFileReader } from '../api/console-files.ts';
import type { App } from '../app/index.ts';
import { getErrorMessage } from '../flow/errors.ts';
import { parseTime } from '../flow/time.ts';
import { getDataDirectory } from '../service/data-directory.ts';
import { LocalApp } from '../service/local-app.ts';
import { CONSOLE_DIRECTORY } from '../stack/package.ts';
import { tuneCompiler, tuneHeap } from '../util/v8-tuning.ts';
import { AppDirectory } from './app-directory.ts';
import { createHttpServer } from './http-server.ts';
import { loadValidApp } from './load.ts';
import { runSeedScript } from './seed.ts';
import { handleShutdownSignals } from './shutdown.ts';
import { formatStartupBanner } from './startup-banner.ts';

const CLOCK_NOTICE_THRESHOLD_MS = 60_000;

export interface DevOptions {
  port: string;
  host: string;
  data?: string;
  now?: string;
  seed?: string;
  stage?: string;
}

function parseStartTime(raw: string | undefined): number | undefined {
  const time = raw === undefined ? undefined : parseTime(raw)?.ms;
  if (raw !== undefined && time === undefined)
    throw new Error(`--now must be an ISO 8601 time such as 2031-06-02T09:00:00Z, not "${raw}".`);
  return time;
}

/** Resolves to the server's base URL. */
async function startListening(server: Server, { port, host }: DevOptions): Promise<string> {
  if (!/^\d+$/.test(port) || Number(port) > 65_535)
    throw new Error(`--port must be an integer from 0 to 65535, not "${port}".`);
  await once(server.listen(Number(port), host), 'listening').catch((error) => {
    throw error.code === 'EADDRINUSE'
      ? new Error(`Port ${port} is in use. Stop the process that uses it, or choose another with --port.`)
      : error;
  });
  const hostname = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${hostname.includes(':') ? `[${hostname}]` : hostname}:${(server.address() as AddressInfo).port}`;
}

function logUncaughtErrors({ host }: LocalApp): void {
  // A custom node may throw from a timer or leave a rejection unhandled. That must not stop the other runs.
  process.on('uncaughtException', (error) => {
    if ((error as NodeJS.ErrnoException)?.code !== 'EPIPE')
      host.log.write('error', `Uncaught: ${getErrorMessage(error)}`);
  });
}

export async function runDevServer(dir: string, options: DevOptions): Promise<void> {
  const { data, stage } = options;
  const now = parseStartTime(options.now);
  const loadedApp: App = await loadValidApp(dir, stage);
  const appDirectory = new AppDirectory(resolve(dir), stage);
  const readConsoleFile = createConsoleFileReader(CONSOLE_DIRECTORY);
  const app = await LocalApp.open(loadedApp, { dir, data, now, stage, flowFiles: appDirectory, readConsoleFile });
  const server = createHttpServer(app.service);
  app.host.baseUrl = await startListening(server, options);
  app.start();
  logUncaughtErrors(app);
  tuneHeap();
  tuneCompiler();
  handleShutdownSignals(server, app);
  console.log(await formatStartupBanner(app.host, loadedApp));
  const clockTime = app.host.clock.now();
  if (clockTime - (now ?? Date.now()) > CLOCK_NOTICE_THRESHOLD_MS) {
    const time = new Date(clockTime).toISOString();
    console.log(`The clock of this data directory continues at ${time}. Set it with a different --now.\n`);
  }
  await appDirectory.watch(app);
  // Node would write the compile cache only at a clean exit.
  flushCompileCache();
  if (options.seed) await runSeedScript(options.seed, getDataDirectory(dir, options), app.host);
}
