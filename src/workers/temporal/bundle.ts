import { once } from 'node:events';
import { Worker as Thread } from 'node:worker_threads';

const BUNDLER = `
  const { parentPort, workerData: { sdkPath, workflowsPath } } = require('node:worker_threads');
  const { bundleWorkflowCode, DefaultLogger } = require(sdkPath);
  bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('WARN') }).then(({ code }) => parentPort.postMessage(code));
`;

/**
 * Bundles the workflow with the installed SDK, whose version a bundle must match. It does so on a thread: jest forbids
 * the SDK's dynamic import of webpack, and webpack's memory goes when the thread does.
 */
export async function bundleWorkflow(): Promise<{ code: string }> {
  const workerData = { sdkPath: require.resolve('@temporalio/worker'), workflowsPath: require.resolve('./workflow') };
  const thread = new Thread(BUNDLER, { eval: true, execArgv: [], workerData });
  try {
    const [code] = (await once(thread, 'message')) as [string];
    return { code };
  } finally {
    await thread.terminate();
  }
}
