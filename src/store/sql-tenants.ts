import { UNNAMED_TENANT } from '../log/names';
import type { Holding } from '../log/store';
import { type Query, sql } from './database';
import { decode, encode, keyOf, Keys } from './keys';

/*
 * `toolhand_tenants` maps each tenant's key prefix, which is a digest, to its id. Format 2 stored only the prefix, so a
 * tenant from that format has no known id until its next write.
 */

/** Selects what `tenantIdIn` needs beside a `tenant_id` column. */
export const TENANT_NAME = '(select name from toolhand_tenants where id = tenant_id) as tenant_name';

export interface TenantRow {
  readonly tenant_id: string;
  readonly tenant_name: string | null;
}

export function tenantIdIn({ tenant_id: prefix, tenant_name: name }: TenantRow): string | undefined {
  if (!prefix) return undefined;
  return name === null ? UNNAMED_TENANT + prefix.slice(2, -1) : decode(name);
}

/** The reverse of `tenantIdIn`. */
export function prefixOf(tenantId: string | undefined): string {
  return tenantId?.startsWith(UNNAMED_TENANT)
    ? `\\T${encode(tenantId.slice(UNNAMED_TENANT.length))}:`
    : new Keys(tenantId).tenant;
}

/**
 * Records the tenant's id. It takes no lock if the id is known already, so a tenant's writes do not wait for each
 * other.
 */
export function nameTenant({ tenant, tenantId }: Keys): Query[] {
  if (tenantId === undefined) return [];
  return [
    sql`
      insert into toolhand_tenants (id, name) select ${tenant}, ${encode(tenantId)}
      where not exists (select 1 from toolhand_tenants where id = ${tenant} and name is not null)
      on conflict (id) do update set name = excluded.name`,
  ];
}

export function findTenants(holding: Holding | undefined): Query {
  if (!holding) return sql`select id as tenant_id, name as tenant_name from toolhand_tenants`;
  if ('logId' in holding) {
    return sql`
      select * from (select id as tenant_id, name as tenant_name from toolhand_tenants union all select '', null) as tenant
      where exists (select 1 from toolhand_logs where id = tenant.tenant_id || ${keyOf(holding.logId)})`;
  }
  const [key, name] = [keyOf(holding.userId), encode(holding.userId)];
  return sql`
    select * from (select id as tenant_id, name as tenant_name from toolhand_tenants union all select '', null) as tenant
    where exists (select 1 from toolhand_logs where user_id = tenant.tenant_id || ${key})
      or exists (select 1 from toolhand_owners where owner = 'user:' || tenant.tenant_id || ${key})
      or exists (select 1 from toolhand_owners where owner = 'credentials:' || tenant.tenant_id || ${key})
      or exists (select 1 from toolhand_requests where tenant_id = tenant.tenant_id and user_id = ${name})`;
}
