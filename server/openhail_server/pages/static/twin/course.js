// The line on a flat map in metres: x east, y north, z up.

const METRES_PER_DEGREE = 111_250;

export class Course {
  /** Without a `course` from the server, the line is drawn straight. */
  constructor(course, line) {
    this.ends_km = [line.points[0].km, line.points.at(-1).km];
    this.crossings_km = course?.level_crossings_km ?? [];
    this.bridges_km = course?.bridges_km ?? [];
    this.origin = course?.points[0].slice(1);
    this.points = course
      ? course.points.map(([km, ...degrees]) => [km, ...this.fromDegrees(degrees)])
      : this.ends_km.map((km) => [km, 1000 * km, 0]);
  }

  fromDegrees([longitude, latitude]) {
    const [west, south] = this.origin;
    const shrink = Math.cos((south * Math.PI) / 180);
    return [(longitude - west) * shrink * METRES_PER_DEGREE, (latitude - south) * METRES_PER_DEGREE];
  }

  /** Beyond its ends the line goes straight on. */
  #centre(km) {
    const { points } = this;
    let [low, high] = [0, points.length - 1];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (points[middle][0] > km) high = middle;
      else low = middle;
    }
    const [from, to] = [points[low], points[high]];
    const share = (km - from[0]) / (to[0] - from[0]);
    return [from[1] + share * (to[1] - from[1]), from[2] + share * (to[2] - from[2])];
  }

  /** The unit vector of rising km, smoothed over `reach_km` either way. */
  heading(km, reach_km = 0.1) {
    const [behind, ahead] = [this.#centre(km - reach_km), this.#centre(km + reach_km)];
    const length = Math.hypot(ahead[0] - behind[0], ahead[1] - behind[1]);
    return [(ahead[0] - behind[0]) / length, (ahead[1] - behind[1]) / length];
  }

  /** The point at `km`, `right_m` beside the line and `up_m` above it. */
  place(km, right_m = 0, up_m = 0) {
    const [x, y] = this.#centre(km);
    const [east, north] = this.heading(km, 0.1 + Math.abs(right_m) / 1000);
    return [x + north * right_m, y - east * right_m, up_m];
  }
}
