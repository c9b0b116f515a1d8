import { type Row, shareOfBest } from './compare';

const [LEFT, WIDTH, LINE] = [250, 420, 28];

/** A bar for each workload: our figure as a share of the best peer's. */
export function chart(rows: Row[]) {
  const height = (rows.length + 2) * LINE;
  const bars = rows.map(({ id, title, value }, line) => {
    const share = shareOfBest(value)!;
    const y = (line + 1.5) * LINE;
    return `<text x="${LEFT - 10}" y="${y + 14}" text-anchor="end">${id} ${title}</text>
<rect x="${LEFT}" y="${y}" width="${WIDTH}" height="19" rx="3" fill="#e4e7ec"/>
<rect x="${LEFT}" y="${y}" width="${(share * WIDTH).toFixed(1)}" height="19" rx="3" fill="#2f6fde"/>
<text x="${(LEFT + share * WIDTH + 6).toFixed(1)}" y="${y + 14}">${Math.round(share * 100)}%</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${LEFT + WIDTH + 20} ${height}" font-family="sans-serif" font-size="13" fill="#1d2433">
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="${LEFT}" y="26" font-weight="bold">toolhand's CPU (W8: heap) as a share of the best peer's</text>
${bars.join('\n')}
</svg>
`;
}
