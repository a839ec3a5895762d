// Starts the page.

import { Profile } from '../data/profile.js';
import { byId } from './dom.js';
import { View } from './view.js';

/** @typedef {{withheld?: {page: string, source: import('../data/profile.js').Source}}} Globals What the private file sets. */

const { withheld: privateFile } = /** @type {Globals} */ (globalThis);
// Another page of the same name gets nothing from that file.
const isOwnFile = privateFile?.page === byId('names').dataset.page;
const recorded = new Profile(JSON.parse(byId('names').textContent), byId('numbers').textContent);
new View(recorded, isOwnFile ? privateFile?.source : undefined);
