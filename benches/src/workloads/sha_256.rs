//! SHA-256's compression function on the host.

/// Returns the first 32 bits after the point of a root of each of the first primes. The standard
/// defines its constants so.
fn fractions<const N: usize>(root: fn(f64) -> f64) -> [u32; N] {
    let mut primes = (2u32..).filter(|&n| (2..n).all(|divisor| n % divisor != 0));
    std::array::from_fn(|_| {
        let prime = primes.next().expect("primes never end");
        (root(prime.into()).fract() * 2f64.powi(32)) as u32
    })
}

pub struct Sha256 {
    pub start: [u32; 8],
    round_constants: [u32; 64],
}

impl Sha256 {
    pub fn new() -> Self {
        Self { start: fractions(f64::sqrt), round_constants: fractions(f64::cbrt) }
    }

    /// Returns the state after a first block.
    pub fn compress(&self, block: [u32; 16]) -> [u32; 8] {
        let sum = |terms: &[u32]| terms.iter().fold(0, |sum, term| term.wrapping_add(sum));
        let stir = |x: u32, [a, b]: [u32; 2]| x.rotate_right(a) ^ x.rotate_right(b);
        let mut schedule = block.to_vec();
        for t in 16..64 {
            let [first, x, third, y] = [16, 15, 7, 2].map(|back| schedule[t - back]);
            let terms = [first, stir(x, [7, 18]) ^ x >> 3, third, stir(y, [17, 19]) ^ y >> 10];
            schedule.push(sum(&terms));
        }
        let mut state = self.start;
        for (word, constant) in schedule.into_iter().zip(self.round_constants) {
            let [a, b, c, d, e, f, g, h] = state;
            let choice = e & f ^ !e & g;
            let majority = a & b ^ a & c ^ b & c;
            let first = sum(&[h, stir(e, [6, 11]) ^ e.rotate_right(25), choice, constant, word]);
            let second = sum(&[stir(a, [2, 13]) ^ a.rotate_right(22), majority]);
            state = [sum(&[first, second]), a, b, c, sum(&[d, first]), e, f, g];
        }
        std::array::from_fn(|index| state[index].wrapping_add(self.start[index]))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_standards_example_has_its_digest() {
        let mut padded = [0; 16];
        padded[0] = u32::from_be_bytes(*b"abc\x80");
        padded[15] = 24;
        let digest = super::Sha256::new().compress(padded);
        assert_eq!([digest[0], digest[7]], [0xba78_16bf, 0xf200_15ad]);
    }
}
