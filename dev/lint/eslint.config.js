import js from '@eslint/js';

const LINKER = 'perfuse-profile/src/script/mod.rs joins modules only by named imports and exported declarations.';
const UNLINKABLE = [
  'ImportDefaultSpecifier',
  'ImportNamespaceSpecifier',
  'ImportExpression',
  'ExportAllDeclaration',
  'ExportDefaultDeclaration',
  'ExportSpecifier',
];

export default [
  js.configs.recommended,
  // The type checker knows the globals of the browser and of node.
  { rules: { 'no-undef': 'off' } },
  {
    files: ['crates/*/src/**/*.js'],
    rules: {
      eqeqeq: 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
      'no-restricted-syntax': ['error', ...UNLINKABLE.map((selector) => ({ selector, message: LINKER }))],
      // Names from a recording stay text.
      'no-restricted-properties': ['error', ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property }))],
    },
  },
];
