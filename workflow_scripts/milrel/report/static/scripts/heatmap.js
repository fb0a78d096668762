// One row's scores of a slide's tiles. Tiles of one level share their ranks; level 0 has no score.
"use strict";

class Heatmap {
  static async unpack({ levels, scores, exact }) {
    return new Heatmap(await unpack(levels), await unpackSteps(scores), exact);
  }

  constructor(levels, negatedScores, exactLevels) {
    Object.assign(this, { levels, negatedScores, exactLevels });
    this.lastRanks = new Int32Array(negatedScores.length + 1);
    for (const level of levels) if (level) this.lastRanks[level] += 1;
    for (let level = 1; level < this.lastRanks.length; level++) this.lastRanks[level] += this.lastRanks[level - 1];
    this.order = [...levels.keys()].filter((tile) => levels[tile]).sort((a, b) => levels[a] - levels[b]);
    this.count = this.order.length;
  }

  // Its place on the colour bar, by how many tiles score lower. The best reach the top, however many tie.
  height(tile) {
    return (this.count - this.lastRanks[this.levels[tile]]) / Math.max(1, this.count - this.lastRanks[1]);
  }

  // The best tiles in order. Those that tie across the cut are not among them, and `tied` counts those.
  top(share) {
    const cut = Math.ceil(share * this.count - 1e-9);
    const level = this.lastRanks.findLastIndex((rank) => rank <= cut);
    const inside = this.lastRanks[level];
    const isTie = inside < cut && level < this.exactLevels;
    return { tiles: this.order.slice(0, inside), tied: isTie ? this.lastRanks[level + 1] - inside : 0 };
  }

  standing(tile) {
    const level = this.levels[tile];
    if (!level) return null;
    return {
      first: this.lastRanks[level - 1] + 1,
      last: this.lastRanks[level],
      count: this.count,
      score: fromOrdinal(-this.negatedScores[level - 1]),
      isExact: level <= this.exactLevels,
    };
  }
}
