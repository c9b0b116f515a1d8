const cents = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const fractions = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', maximumSignificantDigits: 2 });

/** A cost with at least two significant digits, since a request often costs less than a cent. */
export function dollars(cost: number | undefined): string | undefined {
  return cost === undefined ? undefined : (cost && cost < 0.095 ? fractions : cents).format(cost);
}
