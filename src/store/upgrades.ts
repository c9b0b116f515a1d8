import { StoreError } from '../core/errors';

let areHeld = false;

/**
 * Makes this process refuse a PostgreSQL store of an older format, instead of upgrading it. A command may be run against
 * production from a newer checkout, and an upgrade would lock out the version that is deployed.
 */
export function holdUpgrades(): void {
  areHeld = true;
}

/** Throws if upgrades are held. Creating the tables in an empty database, of format 0, is no upgrade. */
export function checkMayUpgrade(format: number): void {
  if (!areHeld || format === 0) return;
  throw new StoreError(
    `it has the older format ${format}, and this command does not upgrade a store that other processes may use. Start your app with this version of toolhand first, or run the command with the version that your app uses`,
  );
}
