// Strings, JSON, regular expressions, maps and sorting, for ever.
const records = new Map();

for (let i = 0; ; i++) {
  const key = `key${i % 5000}`;
  records.set(key, JSON.stringify({ number: i, parts: [1.5 * i, "ab".repeat(i % 40)] }));
  if (i % 3 === 0) {
    const text = JSON.parse(records.get(key)).parts[1];
    records.set(key, [...text].sort().join("").replace(/a+/, "c"));
  }
}
