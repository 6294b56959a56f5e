// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

export const NONE = "–";

export const number = (value) => (value === null || value === undefined ? NONE : whole.format(value));
export const compact = (value) => short.format(value);
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (items, pick) => items.reduce((total, item) => total + pick(item), 0);

export function span(seconds) {
  if (seconds === null || seconds === undefined) return NONE;
  const total = Math.max(0, Math.round(seconds));
  const pair = (large, size, small, step) => {
    const rest = Math.floor((total % size) / step);
    return `${Math.floor(total / size)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
  };
  if (total < 60) return `${total} s`;
  if (total < 3600) return pair("min", 60, "s", 1);
  return total < 86400 ? pair("h", 3600, "min", 60) : pair("d", 86400, "h", 3600);
}

export function took(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 10 ? `${seconds.toFixed(1)} s` : span(seconds);
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function clock(instant, withSeconds = false) {
  const second = withSeconds ? "2-digit" : undefined;
  return new Date(instant).toLocaleTimeString("en", { ...timeOfDay, second });
}

/** In the browser's time zone, with the date unless it is today. */
export function moment(instant) {
  const [date, today] = [new Date(instant), new Date()];
  if (date.toDateString() === today.toDateString()) return clock(date, true);
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString("en", { year, month: "short", day: "numeric" })}, ${clock(date, true)}`;
}
