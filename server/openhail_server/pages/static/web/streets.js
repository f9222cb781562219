// Follows a recorded drive along the streets. Python does the same in recording/turns.py.

const FIRST_TURN = "0".charCodeAt(0);

export class Streets {
  constructor(streets) {
    Object.assign(this, streets);
    this.lengths = this.edge_km?.length ? this.edge_km : this.edge_s; // Only shares of them count.
    this.firstEdge = new Int32Array(this.x_km.length);
    for (let edge = this.edge_from.length - 1; edge >= 0; edge--)
      this.firstEdge[this.edge_from[edge]] = edge;
  }

  /** Each character of `turns` picks one of the edges that leave the node reached so far. */
  #edges(node, turns) {
    const edges = [];
    for (let turn = 0, at = node; turn < turns.length; turn++) {
      edges.push(this.firstEdge[at] + turns.charCodeAt(turn) - FIRST_TURN);
      at = this.edge_to[edges[turn]];
    }
    return edges;
  }

  /** The point reached after `share` of a drive's time, and the index of the edge that it is on. */
  #progress(edges, share) {
    const { x_km, y_km, edge_s } = this;
    let left_s = share * edges.reduce((sum, edge) => sum + edge_s[edge], 0);
    let index = 0;
    while (index < edges.length - 1 && left_s > edge_s[edges[index]])
      left_s -= edge_s[edges[index++]];
    const edge = edges[index];
    const [from, to, part] = [this.edge_from[edge], this.edge_to[edge], left_s / edge_s[edge]];
    return [
      [x_km[from] + part * (x_km[to] - x_km[from]), y_km[from] + part * (y_km[to] - y_km[from])],
      index,
    ];
  }

  /** The `point` reached, the next `turn`, and the share of the drive's length `used` up to there. */
  progress(node, turns, share) {
    const edges = this.#edges(node, turns);
    const [point, index] = this.#progress(edges, share);
    const entered = share > 0 ? index + 1 : 0;
    const length = (some) => some.reduce((sum, edge) => sum + this.lengths[edge], 0);
    const turn = this.#placeOf(entered ? this.edge_to[edges[index]] : node);
    return { point, turn, used: length(edges.slice(0, entered)) / length(edges) };
  }

  #placeOf = (node) => [this.x_km[node], this.y_km[node]];

  #nearestNode([x, y]) {
    let [nearest, least] = [0, Infinity];
    for (let node = 0; node < this.x_km.length; node++) {
      const square = (this.x_km[node] - x) ** 2 + (this.y_km[node] - y) ** 2;
      if (square < least) [nearest, least] = [node, square];
    }
    return nearest;
  }

  /** By Dijkstra's method: the nodes after `from`. The frontier of a street network is short. */
  #fastestPath(from, to) {
    const { edge_from, edge_to, edge_s } = this;
    const times_s = new Float64Array(this.x_km.length).fill(Infinity);
    const [before, frontier] = [new Int32Array(times_s.length), new Set([from])];
    times_s[from] = 0;
    for (let node = from; node !== to; ) {
      frontier.delete(node);
      for (let edge = this.firstEdge[node]; edge_from[edge] === node; edge++) {
        const [next, time_s] = [edge_to[edge], times_s[node] + edge_s[edge]];
        if (time_s >= times_s[next]) continue;
        [times_s[next], before[next]] = [time_s, node];
        frontier.add(next);
      }
      if (!frontier.size) return [to];
      node = [...frontier].reduce((a, b) => (times_s[b] < times_s[a] ? b : a));
    }
    const path = [];
    for (let node = to; node !== from; node = before[node]) path.push(node);
    return path.reverse();
  }

  /** The corners of the fastest way through some points, as the engine's vehicles take it. */
  wayThrough(points_km) {
    const nodes = points_km.map((point) => this.#nearestNode(point));
    const legs = nodes.slice(1).map((node, leg) => this.#fastestPath(nodes[leg], node));
    return [nodes[0], ...legs.flat()].map(this.#placeOf);
  }

  /** The corners of what is left of a drive after `share` of its time. */
  lineFrom(node, turns, share) {
    const edges = this.#edges(node, turns);
    const [point, index] = this.#progress(edges, share);
    return [point, ...edges.slice(index).map((edge) => this.#placeOf(this.edge_to[edge]))];
  }
}
