// The code of `outer` is discarded while it waits for a call. Needs --allow-natives-syntax.
const native = source => new Function("f", source);

function spin(n) {
  if (n > 1) native("%DeoptimizeFunction(f)")(outer);
  let x = 1;
  for (let i = 0; i < n; i++) x = (x * 5 + i) % 1009;
  return x;
}

function inlined(n) { return spin(n) + 1; }
function outer(n) { return inlined(n) + 1; }

native("%NeverOptimizeFunction(f)")(spin);
[outer, inlined].forEach(native("%PrepareFunctionForOptimization(f)"));
outer(1);
outer(1);
native("%OptimizeFunctionOnNextCall(f)")(outer);
outer(1);
outer(8_000_000);
