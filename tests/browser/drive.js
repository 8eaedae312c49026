// Usage: drive.js CHROMIUM FILE.svg STEP…
// Does each step (click:NAME, hover:NAME, type:TEXT, press:KEY, width:PIXELS) and prints what is then shown, as JSON.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file, ...steps] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1200, height: 500 } });
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
page.on("request", (request) => request.url().startsWith("file:") || problems.push(request.url()));
await page.goto(pathToFileURL(file).href);

const boxOf = (name) => page.locator("#boxes g", { has: page.locator("title", { hasText: `${name} (` }) }).first();
const actions = {
  click: (name) => boxOf(name).click(),
  hover: (name) => boxOf(name).hover(),
  type: (text) => page.keyboard.type(text),
  press: (key) => page.keyboard.press(key),
  width: async (pixels) => {
    await page.setViewportSize({ width: Number(pixels), height: 500 });
    await page.waitForFunction((width) => document.documentElement.getAttribute("width") === width, pixels);
  },
};

function observe() {
  const shown = [...document.querySelectorAll("#boxes g")].filter((group) => group.getBoundingClientRect().width > 0);
  return {
    matched: document.getElementById("matched").textContent,
    details: document.getElementById("details").textContent,
    boxes: shown.map((group) => ({
      title: group.querySelector("title").textContent,
      text: group.querySelector("text")?.textContent ?? "",
      textWidth: group.querySelector("text")?.getComputedTextLength() ?? 0,
      width: group.querySelector("rect").getBoundingClientRect().width,
      matches: group.classList.contains("match"),
    })),
  };
}

const states = [await page.evaluate(observe)];
for (const step of steps) {
  const [, action, argument] = step.match(/(\w+):(.*)/);
  await actions[action](argument);
  states.push(await page.evaluate(observe));
}
await browser.close();
console.log(JSON.stringify({ problems, states }));
