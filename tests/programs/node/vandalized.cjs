// Calls the addon argv[2] from optimized, baseline and interpreted frames. It needs --allow-natives-syntax.
const optimize = new Function("f", "%PrepareFunctionForOptimization(f); f(); %OptimizeFunctionOnNextCall(f); f();");
const compile = new Function("f", "%CompileBaseline(f);");
const actions = [Date.now];

function inlined() {
  return Reflect.apply(actions[0], null, []);
}

function optimized() {
  return inlined() + 1;
}

function baseline() {
  return optimized() + 1;
}

optimize(optimized);
compile(baseline);
actions[0] = require(process.argv[2]);
baseline();
