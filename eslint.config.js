import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error" } },
  { files: ["web/**"], languageOptions: { globals: globals.browser } },
  { files: ["*.js", "bench/**", "tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
