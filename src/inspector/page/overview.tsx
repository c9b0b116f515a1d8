import type { JSX } from 'preact';
import { dollars } from '../dollars';
import type { Concerns, Spending, Spent } from '../protocol';
import { linkTo, useAsk, useSaved } from './client';
import { Badge, Figures, line, number, Problem, Section, Time } from './parts';
import { linkToTenant } from './tenants';

const PERIODS = [7, 30, 90];
const ATTENTION_PAUSE_MS = 3000;
const SPENDING_PAUSE_MS = 30_000;

export function Overview({ title, showsTenants }: { title: string; showsTenants: boolean }): JSX.Element {
  const [days, setDays] = useSaved('days', 30);
  const { value: spending, error } = useAsk('spending', { days }, { again: () => SPENDING_PAUSE_MS });
  const { value: runs, error: listError } = useAsk('attention', { days }, { again: () => ATTENTION_PAUSE_MS });
  return (
    <div class="overview">
      <header class="actions">
        <h2 class="name">{line(title)}</h2>
        <select aria-label="Period" value={days} onChange={(event) => setDays(Number(event.currentTarget.value))}>
          {PERIODS.map((one) => (
            <option value={one}>Last {one} days</option>
          ))}
        </select>
      </header>
      <Problem error={error ?? listError} />
      {spending && <Spend {...spending} />}
      {runs && (
        <div class="columns wide">
          <List title="Waiting for a person" tone="warn" {...runs.waiting} showsTenants={showsTenants} />
          <List title="Failed" tone="bad" {...runs.failed} showsTenants={showsTenants} />
          <List title="Due, with no process" tone="bad" {...runs.unfinished} showsTenants={showsTenants} />
          <List title="Scheduled" tone="accent" {...runs.scheduled} showsTenants={showsTenants} />
        </div>
      )}
    </div>
  );
}

function Spend({ total, days, largest }: Spending): JSX.Element {
  // With no prices at all, a chart of dollars would be empty.
  const inTokens = total.requests > 0 && total.unpriced === total.requests;
  const sizeOf = (spent: Spent): number => (inTokens ? spent.tokens : spent.cost);
  const format = (size: number): string => (inTokens ? `${number(size)} tokens` : dollars(size)!);
  const peak = Math.max(...days.map(sizeOf));
  const figures = {
    Spent: inTokens ? undefined : dollars(total.cost),
    Requests: number(total.requests),
    Tokens: number(total.tokens),
    'Requests with no price': total.unpriced ? number(total.unpriced) : undefined,
  };
  return (
    <>
      <Figures of={figures} />
      <figure class="chart" aria-label="By day">
        <span class="figure">{format(peak)}</span>
        <div class="days">
          {days.map((day) => {
            const label = `${day.key}: ${format(sizeOf(day))}, ${number(day.requests)} requests`;
            return <div role="img" aria-label={label} title={label} style={{ '--size': peak && sizeOf(day) / peak }} />;
          })}
        </div>
        <figcaption class="figure">
          <span>{days[0]!.key}</span> <span>Days are in UTC</span> <span>{days.at(-1)!.key}</span>
        </figcaption>
      </figure>
      <div class="columns">
        {Object.entries(largest).map(([by, rows]) => (
          <Section title={`By ${by}`}>
            {rows.map(({ key, ...spent }) => (
              <p class="share" style={{ '--size': sizeOf(spent) / (sizeOf(total) || 1) }}>
                <span class={key === undefined ? 'name faint' : 'name'}>
                  {key === undefined ? (
                    `No ${by}`
                  ) : by === 'tenant' ? (
                    <a href={linkToTenant(key)}>{line(key)}</a>
                  ) : (
                    line(key)
                  )}
                </span>
                <span class="figure">
                  {spent.unpriced === spent.requests && !inTokens ? 'no price' : format(sizeOf(spent))}
                </span>
              </p>
            ))}
            {!rows.length && <p class="faint">Nothing</p>}
          </Section>
        ))}
      </div>
    </>
  );
}

interface ListProps extends Concerns {
  readonly title: string;
  readonly tone: string;
  readonly showsTenants: boolean;
}

function List({ title, tone, items, count, hasMore, showsTenants }: ListProps): JSX.Element {
  return (
    <section class="section">
      <h3>
        {title} <Badge tone={count ? tone : 'plain'}>{number(count) + (hasMore ? ' or more' : '')}</Badge>
      </h3>
      <div>
        {items.map(({ runId, tenantId, userId, title: said, reason, at, expiresAt }) => (
          <a class="entry run" href={linkToTenant(tenantId, linkTo('runs', runId))}>
            <span class="name">{line(said) || runId}</span>
            <span class="meta">
              <span class="name">{line([reason, showsTenants && tenantId, userId].filter(Boolean).join(' · '))}</span>
              <span class="figure">
                <Time at={at} />
                {expiresAt !== undefined && [', until ', <Time at={expiresAt} />]}
              </span>
            </span>
          </a>
        ))}
        {count > items.length && <p class="entry faint">The rest are under Runs.</p>}
      </div>
    </section>
  );
}
