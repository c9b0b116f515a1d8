import type { JSX } from 'preact';
import { jsonText } from '../json-text';
import type { AppView, ToolView } from '../protocol';
import { visible } from '../visible';
import { linkTo, useAsk, useKept } from './client';
import { Links } from './lists';
import { Badge, Empty, number, Problem, Section, TextSection } from './parts';
import { TryForm } from './try-form';

export function ToolsView({ app, route: [groupText, name] }: { app: AppView; route: readonly string[] }): JSX.Element {
  const { value, error } = useAsk('tools', {}, { key: app.version });
  const [filter, setFilter] = useKept('tools', '');
  if (!value)
    return (
      <div class="pane">
        <Problem error={error} />
      </div>
    );
  const { groups, encoding } = value;
  const position = groupText ? Number(groupText) : groups.findIndex(({ tools }) => tools.length);
  const tool = groups[position]?.tools.find((one) => one.name === (name ?? one.name));
  const matches = (one: ToolView): boolean =>
    `${one.name} ${one.description}`.toLowerCase().includes(filter.toLowerCase());
  return (
    <div class="panes tools">
      <nav class="list" aria-label="Tools">
        <input
          type="search"
          aria-label="Filter tools"
          placeholder="Filter"
          value={filter}
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
        <Links class="entries">
          {groups.map((group, index) => (
            <div class="group">
              <h3>
                <span class="name">{group.name}</span>{' '}
                <span title="Sent with each request">{number(group.tokens)} tok</span>
              </h3>
              {group.tools.filter(matches).map((one) => (
                <a key={one.name} class="entry" href={linkTo('tools', index, one.name)} aria-current={one === tool}>
                  <code class="name">{one.name}</code>{' '}
                  <span class="figure">{one.deferred ? `(${one.tokens})` : one.tokens}</span>
                </a>
              ))}
              {group.hosted.map((type) => (
                <p class="entry faint">{type} (hosted)</p>
              ))}
            </div>
          ))}
        </Links>
      </nav>
      {tool ? (
        <ToolPanes key={`${position} ${tool.name}`} group={position} tool={tool} encoding={encoding} />
      ) : (
        <Empty title="No tool to show" />
      )}
    </div>
  );
}

function ToolPanes({ group, tool, encoding }: { group: number; tool: ToolView; encoding: string }): JSX.Element {
  return (
    <>
      <div class="pane detail">
        <header class="heading">
          <h2>
            <span class="name">{tool.name}</span>{' '}
            {tool.notes.map((note) => (
              <Badge tone={note.includes('approval') ? 'warn' : 'plain'}>{note}</Badge>
            ))}
          </h2>
          <p class="faint">
            {tool.origin} · {number(tool.tokens)} tokens ({encoding})
          </p>
        </header>
        <p class={tool.description ? 'description' : 'notice warn'}>
          {visible(tool.description) || 'It has no description.'}
        </p>
        <Section title="Try it, with no model">
          {tool.callable ? (
            <TryForm group={group} tool={tool} />
          ) : (
            <p class="faint">Only a run can call this tool. Try it in Chat.</p>
          )}
        </Section>
      </div>
      <aside class="pane detail" aria-label="Schema">
        <TextSection title="As OpenAI's Responses API gets it" text={jsonText(tool.wire, { width: 64 })} />
        <TextSection
          title="Schema that arguments are checked against"
          text={jsonText(tool.parameters, { width: 64 })}
        />
      </aside>
    </>
  );
}
