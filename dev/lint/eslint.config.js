import js from '@eslint/js';

export default [
  js.configs.recommended,
  // The type checker knows the globals of the browser, of node and of the other scripts of a page.
  { rules: { 'no-undef': 'off' } },
  {
    files: ['crates/*/src/**/*.js'],
    languageOptions: { sourceType: 'script' },
    rules: { 'no-unused-vars': ['error', { vars: 'local' }] },
  },
];
