// Follows a recorded drive along the streets. Python does the same in recording/turns.py.

const FIRST_TURN = "0".charCodeAt(0);

export class Streets {
  constructor(streets) {
    Object.assign(this, streets);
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

  pointAt(node, turns, share) {
    return this.#progress(this.#edges(node, turns), share)[0];
  }

  /** The corners of what is left of a drive after `share` of its time. */
  lineFrom(node, turns, share) {
    const edges = this.#edges(node, turns);
    const [point, index] = this.#progress(edges, share);
    return [
      point,
      ...edges
        .slice(index)
        .map((edge) => [this.x_km[this.edge_to[edge]], this.y_km[this.edge_to[edge]]]),
    ];
  }
}
