import { DefaultLogger, Runtime } from '@temporalio/worker';
import { startWorker } from 'toolhand/temporal';
import { workerOptions } from './agents';

const { folder, ...options } = JSON.parse(process.argv[2]!);

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: 'ERROR' } } });
// The tests are gone, so nobody else will end this process.
process.on('disconnect', () => process.exit(1));
process.channel!.unref();
void startWorker({ ...workerOptions(folder), ...options }).then(() => process.send!('ready'));
