// ESLint's recommended rules, which find mistakes and have no say in layout.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["server/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["examples/**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
];
