//! Moves values between lanes.
//!
//! Where two vectors become one, a lone vector stands for both: it holds a scalar.

use super::code::{X86Address, X86Operand};
use super::form::form;
use super::function::{X86Emitter, X86Parts, is_long, lane_bytes};
use crate::back::cpu::lane::LaneType;
use crate::ir::{Binary, Compare, Type};

impl X86Emitter<'_> {
    /// Splits a vector in two. Each half is in the low half of a vector.
    pub fn halves(&mut self, a: X86Operand) -> [X86Operand; 2] {
        [a, self.out.op(form!(VEX_Vextracti128_xmmm128_ymm_imm8), &[a, X86Operand::Int(1)])]
    }

    /// Joins the low halves of two vectors.
    pub fn join(&mut self, halves: &[X86Operand]) -> X86Operand {
        self.out.op(
            form!(VEX_Vinserti128_ymm_ymm_xmmm128_imm8),
            &[halves[0], halves[halves.len() - 1], X86Operand::Int(1)],
        )
    }

    /// Permutes with AVX-512: each lane takes the one that `source` names, counting on from `a`
    /// into `b`.
    pub fn pick(
        &mut self,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
        source: impl Fn(usize) -> usize,
    ) -> X86Operand {
        let sources = self.out.constant(lane_bytes(ty), |lane| source(lane) as u64);
        let form = form!(is_long(ty) =>
            EVEX_Vpermi2q_zmm_k1z_zmm_zmmm512b64, EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32);
        self.out.update(form, sources, &[a, b])
    }

    /// Gives each word the value of the word that `sources` names.
    pub fn permute(&mut self, parts: &[X86Operand], sources: &[usize]) -> X86Parts {
        let each = self.lanes_per_vector(Type::I32);
        let part = |sources: &[usize]| {
            let mut result = None;
            for (index, &part) in parts.iter().enumerate() {
                let is_taken = |word: &usize| sources[*word] / each == index;
                let taken: u16 = (0..each).filter(is_taken).map(|word| 1 << word).sum();
                if taken != 0 {
                    let source = |word| if is_taken(&word) { sources[word] % each } else { word };
                    let moved = self.permute_within(part, source);
                    result = Some(result.map_or(moved, |rest| self.mix_words(taken, moved, rest)));
                }
            }
            result.expect("each word has a source")
        };
        sources.chunks(each).map(part).collect()
    }

    /// Permutes the words of one vector.
    pub fn permute_within(&mut self, a: X86Operand, source: impl Fn(usize) -> usize) -> X86Operand {
        let words = 0..self.lanes_per_vector(Type::I32);
        if words.clone().all(|word| source(word) == word) {
            return a;
        }
        // One pattern for every four words is quicker, and needs no table.
        if words.clone().all(|word| source(word) == word / 4 * 4 + source(word % 4) % 4) {
            let pattern = (0..4).map(|word| (source(word) as i64) << (2 * word)).sum();
            return self
                .out
                .op(form!(VEX_Vpshufd_ymm_ymmm256_imm8), &[a, X86Operand::Int(pattern)]);
        }
        let table = self.out.constant(4, |word| source(word) as u64);
        self.out.op(form!(VEX_Vpermd_ymm_ymm_ymmm256), &[table, a])
    }

    /// Returns one vector whose words are those that the words of `sources` name.
    pub fn shuffle(&mut self, parts: &[X86Operand], sources: X86Operand) -> X86Operand {
        if let &[only] = parts {
            return self.out.op(form!(VEX_Vpermd_ymm_ymm_ymmm256), &[sources, only]);
        }
        let (lower, upper) = parts.split_at(parts.len() / 2);
        let first_upper = (lower.len() * self.lanes_per_vector(Type::I32)) as i64;
        let [lower, upper] = [lower, upper].map(|half| self.shuffle(half, sources));
        let bit = self.lanewise_imm(Binary::And, Type::I32, sources, first_upper);
        let zero = self.filled(Type::I32, 0);
        let is_lower = self.lanewise_compare(Compare::Eq, Type::I32, bit, zero);
        self.blend(Type::I32, is_lower, lower, upper)
    }

    /// Returns the word with a scalar index, as a scalar.
    pub fn word_at(&mut self, parts: &[X86Operand], index: X86Operand) -> X86Operand {
        let buffer = self.out.temporary(0, 4 * self.lanes as i32);
        self.store(buffer, LaneType::wide(Type::I32), parts);
        let index = self.binary_imm(Binary::And, Type::I32, index, self.lanes as i64 - 1);
        let index = Some((self.out.in_register(index), 4));
        self.load_scalar(X86Address { index, ..buffer }, Type::I32)
    }

    /// Returns the even lanes of some vectors, or the odd ones.
    pub fn unzip(&mut self, ty: Type, parts: &[X86Operand], odd: bool) -> X86Parts {
        let part = |pair: &[X86Operand]| {
            let a = pair[0];
            let b = pair[pair.len() - 1];
            if self.is_avx512() {
                return self.pick(ty, a, b, |lane| 2 * lane + usize::from(odd));
            }
            let words = if is_long(ty) {
                [0b01_00_01_00, 0b11_10_11_10]
            } else {
                [0b10_00_10_00, 0b11_01_11_01]
            };
            let mixed = self.out.op(
                form!(VEX_Vshufps_ymm_ymm_ymmm256_imm8),
                &[a, b, X86Operand::Int(words[usize::from(odd)])],
            );
            self.out
                .op(form!(VEX_Vpermq_ymm_ymmm256_imm8), &[mixed, X86Operand::Int(0b11_01_10_00)])
        };
        parts.chunks(2).map(part).collect()
    }

    /// Interleaves the lanes of two vectors.
    pub fn zip(&mut self, ty: Type, a: X86Operand, b: X86Operand) -> [X86Operand; 2] {
        let each = self.lanes_per_vector(ty);
        if self.is_avx512() {
            return [0, each / 2]
                .map(|first| self.pick(ty, a, b, |lane| first + lane / 2 + lane % 2 * each));
        }
        let [low, high] = [
            form!(is_long(ty) => VEX_Vpunpcklqdq_ymm_ymm_ymmm256, VEX_Vpunpckldq_ymm_ymm_ymmm256),
            form!(is_long(ty) => VEX_Vpunpckhqdq_ymm_ymm_ymmm256, VEX_Vpunpckhdq_ymm_ymm_ymmm256),
        ]
        .map(|form| self.out.op(form, &[a, b]));
        let upper = self
            .out
            .op(form!(VEX_Vperm2i128_ymm_ymm_ymmm256_imm8), &[low, high, X86Operand::Int(0x31)]);
        [self.join(&[low, high]), upper]
    }

    /// Returns the low words of 64-bit lanes.
    pub fn low_words(&mut self, parts: &[X86Operand]) -> X86Parts {
        self.unzip(Type::I32, parts, false)
    }

    pub fn words_to_longs(&mut self, parts: &[X86Operand], signed: bool) -> X86Parts {
        let form = form!(signed => VEX_Vpmovsxdq_ymm_xmmm128, VEX_Vpmovzxdq_ymm_xmmm128);
        parts.iter().flat_map(|&a| self.halves(a).map(|half| self.out.op(form, &[half]))).collect()
    }

    /// Packs words that fit 16 bits into half a vector.
    pub fn words_to_shorts(&mut self, a: X86Operand) -> X86Operand {
        if self.is_avx512() {
            return self.out.op(form!(EVEX_Vpmovdw_ymmm256_k1z_zmm), &[a]);
        }
        let halves = self.halves(a);
        self.out.op(form!(VEX_Vpackusdw_xmm_xmm_xmmm128), &halves)
    }

    /// Returns the even words of the first vector, and the odd ones of the second.
    pub fn alternate(&mut self, even: X86Operand, odd: X86Operand) -> X86Operand {
        self.mix_words(0xaaaa, odd, even)
    }

    /// Takes the words of `a` whose bits are set, and the others from `b`.
    fn mix_words(&mut self, bits: u16, a: X86Operand, b: X86Operand) -> X86Operand {
        if self.is_avx512() {
            self.blend(Type::I32, X86Operand::Mask(bits), a, b)
        } else {
            let bits = X86Operand::Int((bits & 0xff).into());
            self.out.op(form!(VEX_Vpblendd_ymm_ymm_ymmm256_imm8), &[b, a, bits])
        }
    }
}
