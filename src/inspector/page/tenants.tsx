import type { JSX } from 'preact';
import type { AppView } from '../protocol';
import { PICKED_TENANT } from './client';
import { line } from './parts';

/** The tenant whose runs are shown. */
export function shownTenant(app: AppView): string | undefined {
  return PICKED_TENANT === undefined ? app.tenantId : PICKED_TENANT || undefined;
}

/** Following it loads the page anew, so that nothing of one tenant is left in another's view. */
export function linkToTenant(tenantId: string | undefined, hash = '#overview'): string {
  const query = new URLSearchParams(location.search);
  query.set('tenant', tenantId ?? '');
  return `?${query}${hash}`;
}

export function TenantPicker({ tenants, shown }: { tenants: readonly string[]; shown?: string }): JSX.Element {
  const hash = location.hash.startsWith('#runs') ? '#runs' : undefined;
  return (
    <select
      aria-label="Tenant"
      value={shown ?? ''}
      onChange={(event) => location.assign(linkToTenant(event.currentTarget.value, hash))}
    >
      <option value="">{hash ? 'No tenant' : 'All tenants'}</option>
      {[...new Set([...tenants, ...(shown ? [shown] : [])])].map((id) => (
        <option value={id}>{line(id)}</option>
      ))}
    </select>
  );
}
