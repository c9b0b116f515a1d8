import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { build } from 'esbuild';
import { Agent, ask, BaseAgent, image, openai, type Question, Runner, Tool, Toolset } from 'toolhand';
import { chatHandler } from 'toolhand/http';
import { AccountTools, context, RefundTools } from './support-desk';
import { main } from './support/demo';
import { barChart } from './web/chart';
import { scripted } from './web/script';

@Toolset()
export class CounterTools {
  /** Show the customer a chart of what they have spent in each of the last six months. */
  @Tool({ readOnly: true })
  chartSpending(): object {
    const euros = { Jan: 18, Feb: 42, Mar: 31, Apr: 12, May: 57, Jun: 24 };
    return { euros, chart: image(barChart(Object.values(euros)), 'image/png') };
  }

  /** Ask the customer what should be done about a damaged order. */
  @Tool()
  chooseRemedy(orderId: string): Question<'refund' | 'replacement'> {
    return ask({ text: `What would you like for order ${orderId}?`, choices: ['refund', 'replacement'] });
  }
}

/** Helps customers in the browser. */
@Agent({
  toolsets: [AccountTools, RefundTools, CounterTools],
  instructions: 'You work at the support desk of a tea shop. Be brief and kind, and write plain text.',
})
export class WebDesk extends BaseAgent<ReturnType<typeof context>> {}

export { context };

async function serve(): Promise<void> {
  const isLive = Boolean(process.env.OPENAI_API_KEY || process.env.OPENAI_BASE_URL);
  const model = isLive ? openai() : scripted;
  const chat = chatHandler(new Runner({ model }), WebDesk, {
    // Your sign-in goes here. In this sample whoever is on this machine is Sam, and plays the supervisor too.
    auth: ({ url }) =>
      ['127.0.0.1', 'localhost'].includes(new URL(url).hostname) && {
        userId: context().id,
        context: context(),
        canApprove: true,
      },
    reveal: { tools: ['chartSpending', 'lookUpOrder'] },
  });

  const page = await bundlePage(isLive ? model.name : 'Scripted model');
  const server = createServer((request, response) => {
    if (request.url!.startsWith('/api/chat')) return chat.node(request, response);
    const [type, body] = page.get(request.url!) ?? page.get('/')!;
    response.writeHead(200, { 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
    if (!isLive)
      console.log("The model's replies are scripted. Set OPENAI_API_KEY or OPENAI_BASE_URL for a real model.");
    console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  });
}

/** The type and text of each of the page's files. */
async function bundlePage(modelName: string): Promise<Map<string, [string, string]>> {
  const { outputFiles } = await build({
    entryPoints: [join(__dirname, 'web/page.tsx')],
    define: { MODEL: JSON.stringify(modelName) },
    bundle: true,
    minify: true,
    write: false,
    outdir: '/',
  });
  const html = `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Support desk</title>
    <link rel="icon" href="data:,"><link rel="stylesheet" href="/page.css"><div id="root"></div><script src="/page.js"></script>`;
  return new Map([
    ['/', ['text/html', html]],
    ['/page.js', ['text/javascript', outputFiles[0]!.text]],
    ['/page.css', ['text/css', outputFiles[1]!.text]],
  ]);
}

main(module, serve);
