// Type-checks TypeScript's own declarations and its ES library, over and over, for argv[2] seconds.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const ts = require("typescript");
const roots = [require.resolve("typescript/lib/typescript.d.ts")];
const deadline = Date.now() + 1000 * Number(process.argv[2]);

while (Date.now() < deadline) {
  const program = ts.createProgram(roots, { strict: true, noEmit: true, target: ts.ScriptTarget.ESNext, types: [] });
  ts.getPreEmitDiagnostics(program);
}
