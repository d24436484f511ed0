// NumPy's RandomState, the Mersenne Twister, so that a seed means here what it means in Python.

class RandomState {
  constructor(seed) {
    const key = (this.key = new Uint32Array(624));
    key[0] = seed;
    for (let i = 1; i < 624; i++)
      key[i] = Math.imul(1812433253, key[i - 1] ^ (key[i - 1] >>> 30)) + i;
    this.position = 624;
  }

  copy() {
    return Object.assign(new RandomState(0), { key: this.key.slice(), position: this.position });
  }

  // 32 random bits.
  word() {
    const key = this.key;
    if (this.position === 624) {
      for (let i = 0; i < 624; i++) {
        const joined = (key[i] & 0x80000000) | (key[(i + 1) % 624] & 0x7fffffff);
        key[i] = key[(i + 397) % 624] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
      }
      this.position = 0;
    }
    let bits = key[this.position++];
    bits ^= bits >>> 11;
    bits ^= (bits << 7) & 0x9d2c5680;
    bits ^= (bits << 15) & 0xefc60000;
    return (bits ^ (bits >>> 18)) >>> 0;
  }

  uniform(low, high) {
    const share = ((this.word() >>> 5) * 2 ** 26 + (this.word() >>> 6)) / 2 ** 53;
    return low + (high - low) * share;
  }

  // Fisher and Yates's shuffle. A partner is drawn again until it is in range.
  shuffled(items) {
    const order = items.slice();
    for (let last = order.length - 1; last > 0; last--) {
      const mask = 0xffffffff >>> Math.clz32(last);
      let partner;
      do partner = this.word() & mask;
      while (partner > last);
      [order[last], order[partner]] = [order[partner], order[last]];
    }
    return order;
  }
}
