// Usage: remote.js CHROMIUM
// Lends a browser page to another program. Each line of input is a JSON array: a method of Playwright's page, such as
// "mouse.click", or one of those below, and its arguments. Each answer is a line with the result and what went wrong.
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2], ignoreDefaultArgs: ["--hide-scrollbars"] });
const problems = [];
let page;

const ownMethods = {
  async newPage(options) {
    await page?.context().close();
    page = await browser.newPage(options);
    page.on("pageerror", (error) => problems.push(error.stack || error.message));
    page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => /^(file|blob|data):/.test(request.url()) || problems.push(request.url()));
  },
  async download(selector) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
    return readFile(await download.path(), "utf8");
  },
};

async function call(path, ...values) {
  if (path in ownMethods) return ownMethods[path](...values);
  const [method, part] = path.split(".").reverse();
  const result = await (part ? page[part] : page)[method](...values);
  return ["evaluate", "getAttribute"].includes(method) ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const result = await call(...JSON.parse(line)).catch((error) => void problems.push(error.message));
  console.log(JSON.stringify({ result: result ?? null, problems: problems.splice(0) }));
}
await browser.close();
