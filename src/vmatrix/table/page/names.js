// Reads a GPU's name as matrix/names.py does, with its words and patterns.
// tests/table/test_search.py holds the two together.
const names = (() => {
  const words = data.names;
  const asRules = (rules) => rules.map(([pattern, means]) => (
    [new RegExp(pattern, "g"), means.replace(/\\(\d)/g, "$$$1")]));
  const rewrites = asRules(words.rewrites);
  const nicknames = asRules(words.nicknames);
  const form = new RegExp(`^(?:${words.form})$`);

  function tokensOf(name) {
    let text = name.toLowerCase().replaceAll("_", " ");
    for (const [pattern, means] of rewrites) text = text.replace(pattern, means);
    const found = text.match(/\d+g\.\d+gb|[\p{L}\p{N}]+/gu) ?? [];
    return found.filter((word) => !words.noise.includes(word));
  }

  const modelOf = (tokens) => (
    unique(tokens.filter((token) => !words.lines.includes(token) && !form.test(token))).sort());
  const same = (one, other) => one.join(" ") === other.join(" ");
  const narrowed = (list, keep) => (list.some(keep) ? list.filter(keep) : list);
  const entries = words.rows.flatMap((row) => (
    row.names.map((name) => ({ name, row, tokens: tokensOf(name) }))));

  function vendorIn(name) {
    const typed = name.toLowerCase().match(/[a-z]+/g) ?? [];
    return words.vendors[typed.find((word) => Object.hasOwn(words.vendors, word))];
  }

  function byWords(name, vendor) {
    const tokens = tokensOf(name);
    const model = modelOf(tokens);
    const saysGraphics = name.toLowerCase().includes("graphics");
    const ofVendor = (row) => !vendor || row.vendor === vendor;
    if (!tokens.length && !saysGraphics) return [];
    let found = entries.filter((entry) => ofVendor(entry.row));
    const exact = found.filter((entry) => same(entry.tokens, tokens));
    if (exact.length || model.join("").length < 2) return exact;
    if (/^(quadro|tesla) \d+$/.test(tokens.join(" "))) return [];

    const lines = tokens.filter((token) => words.lines.includes(token));
    const wanted = [...model, ...lines.filter((line) => !/^(tesla|quadro|instinct)$/.test(line))];
    found = found.filter((entry) => wanted.every((token) => entry.tokens.includes(token)));
    found = narrowed(found, (entry) => same(modelOf(entry.tokens), model));
    for (const token of tokens) found = narrowed(found, (entry) => entry.tokens.includes(token));
    if (found.length || saysGraphics) return found;
    return words.rows
      .filter((row) => row.chip && ofVendor(row) && same(tokensOf(row.chip), tokens))
      .map((row) => ({ name, row, tokens }));
  }

  function loosened(name) {
    let text = name.toLowerCase();
    for (const [pattern, means] of nicknames) text = text.replace(pattern, means).trim();
    if (!text.split(/\s+/).some((word) => words.partners.includes(word))) return text;
    const models = tokensOf(text).join(" ").match(new RegExp(words.board_model, "g")) ?? [];
    return models.length === 1 ? models[0] : text;
  }

  function matching(name, vendor) {
    const found = byWords(name, vendor);
    return found.length ? found : byWords(loosened(name), vendor);
  }

  function byName(name, vendor) {
    let found = matching(name, vendor);
    if (!found.length && name.includes("/")) {
      const parts = name.split("/").filter((part) => part.trim().length > 1);
      found = parts.flatMap((part) => matching(part.trim(), vendor));
    }
    // One product name on two chips: the better sourced row holds.
    const trust = (entry) => words.trust.indexOf(entry.row.evidence);
    const nvidia = found.filter((entry) => entry.row.vendor === "nvidia");
    const outranked = (entry) => nvidia.includes(entry)
      && nvidia.some((other) => same(other.tokens, entry.tokens) && trust(other) < trust(entry));
    return found.filter((entry) => !outranked(entry));
  }

  function architectureIn(name) {
    const text = name.toLowerCase().replace(/:(sramecc|xnack).*/, "");
    const capability = text.match(/^(?:(?:sm|compute)[_ ]?(\d{2,3})[af]?|(\d{1,2})\.(\d))$/);
    if (capability) return `sm_${capability.slice(1).join("")}`;
    if (/^(none|cpu|no gpu|cpu only)$/.test(text)) return "none";
    if (/^apple (m\d+( pro| max| ultra)?|a18 pro)$/.test(text)) return "apple";
    return data.gpus.find((gpu) => gpu.compute === text)?.compute;
  }

  function classOf(compute, found) {
    const own = found.filter((entry) => entry.row.compute === compute);
    const chips = unique(own.map((entry) => entry.row.chip)).sort();
    const trapped = chips.filter((chip) => words.trapped.includes(chip));
    const classes = data.gpus.filter((gpu) => gpu.compute === compute);
    return classes.find((gpu) => same(gpu.chips, trapped))
      ?? classes.find((gpu) => gpu.chips.some((chip) => trapped.includes(chip)));
  }

  /** Return the classes of GPUs that a name may stand for. */
  function identify(typed) {
    const name = typed.trim().replace(/\s+/g, " ").slice(0, 200);
    const vendor = vendorIn(name);
    const stated = architectureIn(name);
    const found = stated ? [] : byName(name, vendor);
    let computes = stated ? [stated] : unique(found.map((entry) => entry.row.compute));
    const oldIntel = vendor === "intel" ? /\b(u?hd|iris)\b/i : !vendor && /^(uhd|iris)\b/i;
    if (!computes.length && oldIntel && oldIntel.test(name)) computes = ["intel-graphics"];
    return computes.map((compute) => classOf(compute, found)).filter(Boolean);
  }

  /** Split "2x RTX 3090" or "3090*2" into a count and the classes of its name. */
  function read(typed) {
    const text = typed.trim();
    const before = text.match(/^([1-9]\d{0,2}) ?[x\u00d7*\u5f20\u5757] ?(.+)$/i);
    const after = text.match(/^(.*\d.*?) ?[x\u00d7*] ?([1-9]\d?)$/i);
    const whole = identify(text);
    if (whole.length || !(before || after)) return { count: 1, gpus: whole };
    const [count, name] = before ? [before[1], before[2]] : [after[2], after[1]];
    return { count: Number(count), gpus: identify(name) };
  }

  return { read };
})();
