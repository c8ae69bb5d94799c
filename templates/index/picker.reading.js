// Reads what people type and paste. `form` is the Form of index/picker/form.py.

const numbersOf = (version) => version.split(".").map(Number);

// Lowest first, where a missing number is 0.
function compareLists(first, second) {
  for (let place = 0; place < Math.max(first.length, second.length); place++) {
    const difference = (first[place] ?? 0) - (second[place] ?? 0);
    if (difference) return difference;
  }
  return 0;
}

function lastAtOrBelow(versions, version) {
  return versions.findLast((each) => compareLists(numbersOf(each), numbersOf(version)) <= 0);
}

function wordsOf(form, name) {
  const spaced = name.normalize("NFKC").toLowerCase().replace("tesla", "").replace(RegExp(form.jointPattern, "g"), " ");
  return ` ${(spaced.match(/[a-z0-9]+/g) ?? []).join(" ")} `;
}

function searchGpus(form, text) {
  const typed = wordsOf(form, text).split(" ");
  const sought = typed.filter((word) => word && !["nvidia", "geforce", "amd", "radeon"].includes(word));
  const found = form.gpus.filter((gpu) => sought.every((word) => wordsOf(form, gpu.name).includes(word)));
  const whole = found.filter((gpu) => sought.every((word) => wordsOf(form, gpu.name).includes(` ${word} `)));
  const atTheStart = found.filter((gpu) => sought.every((word) => wordsOf(form, gpu.name).includes(` ${word}`)));
  return [...new Set([...whole, ...atTheStart, ...found])];
}

// Null for no GPU. A name that is not known gets only its maker as its code.
function readGpu(form, text) {
  const name = text.trim();
  if (/^(none|cpu|)$/i.test(name)) return null;
  const code = name.toLowerCase().replace(/^(?:sm|compute)?[_-]?(\d\d?)[.,]?(\d)$/, "sm_$1$2");
  const bare = form.bareGpus.find((gpu) => gpu.code === code);
  if (bare) return bare;

  const typed = wordsOf(form, name);
  const isAmd = RegExp(form.amdPattern).test(typed) || typed.startsWith(" gfx");
  const possible = form.gpus.filter((gpu) => !isAmd || gpu.code.startsWith("gfx"));
  const within = possible.filter((gpu) => typed.includes(wordsOf(form, gpu.name)));
  const [longest] = within.sort((first, second) => second.name.length - first.name.length);
  if (longest) return { ...longest, name, knownAs: longest.name };

  const endings = possible.filter((gpu) => wordsOf(form, gpu.name).endsWith(typed));
  if (new Set(endings.map((gpu) => gpu.code)).size === 1) return { ...endings[0], knownAs: endings[0].name };
  return { name, code: isAmd ? "amd" : "nvidia", isUnknown: true };
}

// Null if it cannot be read. For a "CUDA Version", the first driver that shows it.
function readDriver(form, text, platform) {
  const [number] = text.normalize("NFKC").replaceAll(",", ".").match(/\d+(\.\d+)*/) ?? [""];
  const parts = numbersOf(number);
  if (parts.length === 4) {
    // Device Manager shows 531.14 as 31.0.15.3114.
    const digits = `${parts[2] % 10}${String(parts[3]).padStart(4, "0")}`;
    return { version: `${digits.slice(0, 3)}.${digits.slice(3)}`, isFromWindows: true };
  }
  if (parts.length > 3 || parts[0] > 999) return null;
  if (parts[0] >= 200) return { version: number };
  if (parts[0] < 8 || parts[0] > 30) return null;
  const toolkit = lastAtOrBelow(Object.keys(form.ceilings), number);
  if (!toolkit) return { version: form.driverSteps[0], ceiling: number, isAncient: true };
  return { version: form.ceilings[toolkit][platform === "windows" ? "windows" : "linux"], ceiling: number };
}

// The table, the output of -L or -q, or a row of --query-gpu. Of several GPUs it takes the first, as compat does.
function readSmi(form, pasted) {
  const text = pasted.normalize("NFKC").slice(0, 20000);
  const first = (...patterns) => patterns.map((pattern) => text.match(pattern)?.[1].trim()).find(Boolean);
  const program = first(/NVIDIA-SMI (\d{3}[\d.]+)/);
  const driver = first(/(?:Driver|KMD) Version *: *(\d{3}[\d.,]*\d)/i, /(?:^|, )(\d{3}\.\d+(?:\.\d+)?)(?=,|\s*$)/m) ?? program;
  const ceiling = first(/CUDA (?:UMD )?Version *: *(\d+[.,]\d+)/i);
  const shownName = first(
    /\|\s+\d+\s+(\S[^|\n]{0,60}?)\s+(?:On|Off|WDDM|TCC|MCDM|N\/A)\s*\|/,
    /GPU \d+: ([^(\n]+)/,
    /Product Name *: *(.+)/,
  );
  const cells = text.split(/[,\n|]/).map((cell) => cell.trim()).filter((cell) => /[a-z]/i.test(cell) && cell.length < 80);
  const name = shownName ?? cells.find((cell) => readGpu(form, cell)?.knownAs);

  let platform;
  if (/\b(WDDM|TCC|MCDM)\b/.test(text)) platform = "windows";
  else if (/Persistence-M/.test(text) || driver?.split(".").length === 3) platform = "linux";
  return { driver: driver ?? ceiling, platform, ...wholeName(form, name) };
}

// The table cuts a long name short, as in "GeForce GTX 166..." or "NVIDIA GeForce ...".
function wholeName(form, name) {
  if (!name?.endsWith("...")) return { gpu: name };
  const start = name.slice(0, -3);
  if (readGpu(form, start)?.knownAs && /\s[a-z]*$/i.test(start)) return { gpu: start.replace(/\s[a-z]*$/i, "") };
  const found = /\d/.test(start) ? searchGpus(form, start) : [];
  if (new Set(found.map((gpu) => gpu.code)).size === 1) return { gpu: found[0].name };
  return { gpu: start.trim(), isCutShort: true };
}
