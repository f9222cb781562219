// Numbers, times and colours, the same on every page.

const styles = getComputedStyle(document.documentElement);

/** A colour of the stylesheet by name, for canvases: blue, orange, green, ink, line... */
export function colour(name) {
  return styles.getPropertyValue(`--${name}`).trim();
}

export const SERIES = ["blue", "orange", "green", "purple", "sky", "vermilion", "grey"].map(colour);

const formats = [];

export function number(value, digits = 0) {
  if (value === null || value === undefined || Number.isNaN(value)) return "–";
  formats[digits] ??= new Intl.NumberFormat("en", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay: "negative",
  });
  return formats[digits].format(value).replace("-", "−");
}

export function percent(share, digits = 1) {
  return Number.isFinite(share) ? `${number(100 * share, digits)}%` : "–";
}

/** Seconds after midnight as HH:MM, or HH:MM:SS. */
export function clock(time_s, withSeconds = false) {
  const whole_s = ((Math.floor(time_s) % 86400) + 86400) % 86400;
  return new Date(whole_s * 1000).toISOString().slice(11, withSeconds ? 19 : 16);
}

/** Such as "45 s", "4 min 30 s" or "2 h 5 min". */
export function duration(span_s) {
  const whole_s = Math.round(span_s);
  const [hours, minutes] = [Math.floor(whole_s / 3600), Math.floor(whole_s / 60) % 60];
  const parts = [
    hours && `${hours} h`,
    minutes && `${minutes} min`,
    !hours && whole_s % 60 && `${whole_s % 60} s`,
  ];
  return parts.filter(Boolean).join(" ") || "0 s";
}
