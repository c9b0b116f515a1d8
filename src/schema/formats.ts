const DATE = /^\d{4}-\d\d-\d\d$/;
const TIME = /^([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)(\.\d+)?(?:z|([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)$/i;
const DURATION = /^P(?!$)(?:(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:T(?=\d)(?:\d+H)?(?:\d+M)?(?:\d+S)?)?|\d+W)$/;
const LABEL = /^(?!-)[a-z\d-]+(?<!-)$/i;
const MAILBOX_PART = /^[\w!#$%&'*+/=?^`{|}~-]+$/;
const URI = /^[a-z][a-z\d+.-]*:[\w.~:/?#[\]@!$&'()*+,;=%-]+$/i;

const net = (): typeof import('node:net') => require('node:net') as typeof import('node:net');

function parseDay(text: string): Date | undefined {
  const date = DATE.test(text) ? new Date(text) : undefined;
  // `Date` rolls 30 February over into March.
  return date?.getUTCDate() === Number(text.slice(8)) ? date : undefined;
}

/** Reads an RFC 3339 date-time, or a date alone as midnight UTC. */
export function parseDate(text: string): Date | undefined {
  const day = parseDay(text.slice(0, 10));
  if (!day || text.length === 10) return day;
  const time = /[t\s]/i.test(text.charAt(10)) && TIME.exec(text.slice(11));
  if (!time) return undefined;
  const [, hours, minutes, seconds, fraction = '.', offsetHours = '+0', offsetMinutes = '0'] = time;
  const offset = Number(offsetHours) * 60 + Number(offsetHours.charAt(0) + offsetMinutes);
  day.setUTCHours(
    Number(hours),
    Number(minutes) - offset,
    Number(seconds),
    Number(fraction.slice(1, 4).padEnd(3, '0')),
  );
  return day;
}

function isHostname(text: string): boolean {
  const name = text.replace(/\.$/, '');
  return name.length <= 253 && name.split('.').every((label) => label.length <= 63 && LABEL.test(label));
}

function isEmail(text: string): boolean {
  const [mailbox = '', domain = '', extra] = text.split('@', 3);
  return (
    extra === undefined &&
    domain.includes('.') &&
    mailbox.split('.').every((part) => MAILBOX_PART.test(part)) &&
    domain.split('.').every((label) => LABEL.test(label))
  );
}

/** The values that `@format` may have, each with its test. */
export const FORMATS: ReadonlyMap<string, (text: string) => boolean> = new Map<string, (text: string) => boolean>([
  ['date-time', (text) => text.length > 10 && parseDate(text) !== undefined],
  ['date', (text) => parseDay(text) !== undefined],
  ['time', (text) => TIME.test(text)],
  ['duration', (text) => DURATION.test(text)],
  ['email', isEmail],
  ['hostname', isHostname],
  ['ipv4', (text) => net().isIPv4(text)],
  ['ipv6', (text) => net().isIPv6(text)],
  ['uuid', (text) => /^(?:urn:uuid:)?[\da-f]{8}-(?:[\da-f]{4}-){3}[\da-f]{12}$/i.test(text)],
  ['uri', (text) => URI.test(text)],
  ['url', (text) => /^[a-z]+:\/\/\S+$/i.test(text) && URL.canParse(text)],
]);
