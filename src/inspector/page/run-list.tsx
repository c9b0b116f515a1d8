import type { JSX } from 'preact';
import { dollars } from '../dollars';
import type { AppView, Page, RunSearch, RunSummary } from '../protocol';
import { linkTo, type Loaded, useAsk, useKept } from './client';
import { Links, Pager, type Paging, usePaging } from './lists';
import { line, Problem, Status, Time } from './parts';

const LIST_PAUSE_MS = 400;
const STATUSES = ['waiting', 'running', 'failed', 'stopped', 'done'];

export interface Listing extends Loaded<Page<RunSummary>> {
  readonly search: RunSearch;
  readonly paging: Paging;
  narrow(search: RunSearch): void;
}

export function useListing(): Listing {
  const [search, setSearch] = useKept<RunSearch>('runs', {});
  const paging = usePaging(JSON.stringify(search));
  const loaded = useAsk('runs', { ...search, after: paging.after }, { again: () => LIST_PAUSE_MS });
  return { ...loaded, search, paging, narrow: (more) => setSearch({ ...search, ...more }) };
}

export function RunList({ app, listing, runId }: { app: AppView; listing: Listing; runId?: string }): JSX.Element {
  const { value: page, error, search, paging, narrow } = listing;
  const control = (name: keyof RunSearch, label: string): object => ({
    'aria-label': label,
    value: search[name] ?? '',
    onInput: (event: Event) => narrow({ [name]: (event.currentTarget as HTMLInputElement).value }),
  });
  const agents = new Set([...app.agents.map(({ name }) => name), ...(page?.items ?? []).map(({ agent }) => agent)]);
  return (
    <nav class="list" aria-label="Runs">
      <div class="filters" role="search">
        <input type="search" placeholder="Search" {...control('text', 'Search runs')} />
        <select {...control('status', 'Status')}>
          <option value="">Any status</option>
          {STATUSES.map((status) => (
            <option>{status}</option>
          ))}
          <option value="call failed">with a failed call</option>
        </select>
        <select {...control('agent', 'Agent')}>
          <option value="">Any agent</option>
          {[...agents].map((name) => (
            <option value={name}>{name}</option>
          ))}
        </select>
        <input type="search" placeholder="Any user" {...control('userId', 'User')} />
      </div>
      <Problem error={error} />
      <Links class="entries">
        {page?.items.map((run) => (
          <a key={run.runId} href={linkTo('runs', run.runId)} aria-current={run.runId === runId} class="entry run">
            <span class="name">{line(run.title) || run.runId}</span>
            <span class="meta">
              <Status status={run.status} /> <span class="name">{run.agent}</span>
            </span>
            <span class="meta">
              <Time at={run.createdAt} /> <span class="figure">{dollars(run.cost)}</span>
            </span>
          </a>
        ))}
        {page?.items.length === 0 && (
          <p class="entry faint">{page.next ? 'None so far. Older searches further back.' : 'No run was found.'}</p>
        )}
      </Links>
      <Pager paging={paging} next={page?.next} />
    </nav>
  );
}
