import { type JSX, render } from 'preact';
import type { AppView } from '../protocol';
import { ChatView } from './chat-view';
import { linkTo, useAsk, useRoute, useSaved } from './client';
import { newSessionId } from './conversations';
import { ignoreRepeatedPresses } from './double-click';
import { Overview } from './overview';
import { Badge, Block, line, Problem } from './parts';
import { RunsView } from './runs-view';
import { shownTenant, TenantPicker } from './tenants';
import { ToolsView } from './tools-view';
import './theme.css';
import './parts.css';
import './views.css';
import './chat.css';
import './overview.css';

const APP_PAUSE_MS = 300;

function Page({ app, error }: { app: AppView; error?: string }): JSX.Element {
  const [chosen, ...route] = useRoute();
  const { value: tenants = [] } = useAsk('tenants', {}, { key: chosen });
  const tenant = shownTenant(app);
  // Chat and Tools act with the exported context, which stands for one tenant.
  const isOwn = tenant === app.tenantId;
  const tabs = isOwn
    ? { chat: 'Chat', runs: 'Runs', tools: 'Tools', overview: 'Overview' }
    : { runs: 'Runs', overview: 'Overview' };
  const tab = chosen && chosen in tabs ? chosen : !isOwn ? 'overview' : app.agents.length ? 'chat' : 'tools';
  const showsTenants = tenant === undefined && tenants.length > 0;
  const sessionId = (tab === 'chat' && route[0]) || (sessionStorage.getItem('session') ?? newSessionId());
  sessionStorage.setItem('session', sessionId);
  return (
    <>
      <header class="top">
        <img src={`/icon.svg${location.search}`} alt="" />
        <h1>toolhand</h1>
        <nav aria-label="Views">
          {Object.entries(tabs).map(([name, label]) => (
            <a href={linkTo(name)} aria-current={name === tab}>
              {label}
            </a>
          ))}
        </nav>
        {app.agents.some(({ model }) => model === 'scripted') && <Badge tone="warn">The model is scripted</Badge>}
        <span role="status">
          {!!app.version && !app.problem && (
            <Badge key={app.version} tone="good passing">
              Reloaded
            </Badge>
          )}
        </span>
        {(tab === 'runs' || tab === 'overview') && (tenants.length > 0 || !isOwn) ? (
          <TenantPicker tenants={tenants} shown={tenant} />
        ) : (
          tenant && <Badge>{line(`Tenant ${tenant}`)}</Badge>
        )}
        <code class="name faint">{app.file}</code>
      </header>
      <div class="banner">
        <Problem error={error ?? (app.problem && `${app.problem}\nThe last version that loaded is still in use.`)} />
        {app.uncaught && <Uncaught {...app.uncaught} />}
      </div>
      <main>
        {tab === 'runs' ? (
          <RunsView app={app} route={route} />
        ) : tab === 'overview' ? (
          <Overview title={tenant ?? (showsTenants ? 'All tenants' : 'All stored runs')} showsTenants={showsTenants} />
        ) : tab === 'tools' ? (
          <ToolsView app={app} route={route} />
        ) : (
          <ChatView app={app} sessionId={sessionId} />
        )}
      </main>
    </>
  );
}

function Uncaught({ id, text }: NonNullable<AppView['uncaught']>): JSX.Element | null {
  const [dismissed, dismiss] = useSaved('dismissed', '');
  if (dismissed === id) return null;
  return (
    <div class="notice bad" role="alert">
      <p>
        Your code threw an error that nothing caught, such as the rejection of a promise that was not awaited. In
        production this would end the process.{' '}
        <button class="link" onClick={() => dismiss(id)}>
          Dismiss
        </button>
      </p>
      <Block text={text} />
    </div>
  );
}

function Root(): JSX.Element {
  const { value, error } = useAsk('app', {}, { again: () => APP_PAUSE_MS });
  return value ? <Page app={value} error={error} /> : <Problem error={error} />;
}

ignoreRepeatedPresses();
render(<Root />, document.body);
