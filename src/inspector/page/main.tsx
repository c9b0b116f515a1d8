import { type JSX, render } from 'preact';
import { useRef } from 'preact/hooks';
import type { AppView } from '../protocol';
import { ChatView, newSessionId } from './chat-view';
import { ask, linkTo, useLoad, useRoute } from './client';
import { Badge, Problem } from './parts';
import { RunsView } from './runs-view';
import { ToolsView } from './tools-view';
import './theme.css';
import './parts.css';
import './views.css';
import './chat.css';

function Page({ app }: { app: AppView }): JSX.Element {
  const [chosen, ...route] = useRoute();
  const tab = chosen || (app.agents.length ? 'chat' : 'tools');
  const session = useRef(sessionStorage.getItem('session') ?? newSessionId());
  if (tab === 'chat' && route[0]) session.current = route[0];
  sessionStorage.setItem('session', session.current);
  const tabs = { chat: 'Chat', runs: 'Runs', tools: 'Tools' };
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
        <code class="name faint">{app.file}</code>
      </header>
      <main>
        {tab === 'runs' ? (
          <RunsView route={route} />
        ) : tab === 'tools' ? (
          <ToolsView route={route} />
        ) : (
          <ChatView key={session.current} app={app} sessionId={session.current} />
        )}
      </main>
    </>
  );
}

function Root(): JSX.Element {
  const { value, error } = useLoad(() => ask('app', {}), []);
  return value ? <Page app={value} /> : <Problem error={error} />;
}

render(<Root />, document.body);
