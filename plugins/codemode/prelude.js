// Runs in each engine before its script. It gives the script callTool and console,
// and evaluates to the function by which the plugin settles a call.
(() => {
  "use strict";
  const { hostCall, hostPrint, hostReturn, hostThrow } = globalThis;
  for (const name of ["hostCall", "hostPrint", "hostReturn", "hostThrow"]) delete globalThis[name];
  const { parse, stringify, rawJSON } = JSON;
  const waiting = new Map();
  // The failures of calls, by id, whose message the script has not read. The engine
  // says nothing of a rejection that nobody handles.
  const unread = new Map();

  // Integers that a number cannot hold are BigInts, with the same digits in JSON.
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() { return rawJSON(String(this)); }, writable: true, configurable: true,
  });
  const exact = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

  // JSON would write each of these as {}.
  const plain = (_, value) => {
    if (typeof value !== "object") return value;
    if (value instanceof Promise) throw new TypeError("a promise is no value yet: await it, or use Promise.all");
    if (value instanceof Error) return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    return value instanceof Set ? [...value] : value;
  };

  const argument = (key, value) => {
    if (typeof value !== "number") return plain(key, value);
    if (!Number.isFinite(value)) throw new RangeError(`the argument "${key}" is ${value}, which JSON cannot hold`);
    // From 1e21 on, a number is written with an exponent and claims no exact digits.
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21) {
      throw new RangeError(`the argument "${key}" is beyond 2^53 and may have been rounded: write it as a BigInt, such as 123n`);
    }
    return value;
  };

  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    try {
      return stringify(value, plain);
    } catch (error) {
      if (error instanceof TypeError) return String(value);
      throw error;
    }
  };

  const log = (...values) => { hostPrint(values.map(show).join(" ")); };
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  globalThis.callTool = (name, args) => new Promise((resolve, reject) => {
    if (typeof name !== "string") throw new TypeError("callTool takes the name of a tool, and then its arguments");
    const text = stringify(args ?? {}, argument);
    if (text?.[0] !== "{") throw new TypeError("the arguments of callTool must be an object");
    // The error is made now, while the stack still has the script's line.
    const error = new Error();
    waiting.set(hostCall(name, text), { resolve, reject, error });
  });

  globalThis.start = async (script) => {
    delete globalThis.start;
    try {
      const value = await script();
      const text = typeof value === "string" ? value : stringify(value, plain) ?? "";
      if (unread.size > 0) {
        const [first] = unread.values();
        hostPrint(`Calls that failed, and whose error the script did not read: ${unread.size}. The first: ${first}`);
      }
      hostReturn(text, value !== undefined);
    } catch (error) {
      hostThrow(show(error), String(error?.stack));
    }
  };

  return (id, kind, text) => {
    const { resolve, reject, error } = waiting.get(id);
    waiting.delete(id);
    if (kind === "error") {
      unread.set(id, text.slice(0, 500));
      Object.defineProperty(error, "message", {
        get() { unread.delete(id); return text; }, set(other) { text = other; }, configurable: true,
      });
      reject(error);
    } else {
      resolve(kind === "text" ? text : parse(text, kind === "exact" ? exact : undefined));
    }
  };
})();
