// Assertions on what a page will answer.

import assert from 'node:assert/strict';

/** @type {(actual: Promise<unknown>, expected: unknown) => Promise<void>} */
export const same = async (actual, expected) => assert.deepEqual(await actual, expected);
/** @type {(actual: Promise<string | string[]>, pattern: RegExp) => Promise<void>} */
export const matches = async (actual, pattern) => assert.match([await actual].flat().join('\n'), pattern);
