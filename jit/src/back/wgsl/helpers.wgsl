// What WGSL lacks. Each function starts a line, and calls only those before it.

fn wide_add(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn wide_sub(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn wide_mul(a: vec2u, b: vec2u) -> vec2u {
    let first = (a.x >> 16u) * (b.x & 0xffffu) + (((a.x & 0xffffu) * (b.x & 0xffffu)) >> 16u);
    let second = (a.x & 0xffffu) * (b.x >> 16u) + (first & 0xffffu);
    let carry = (a.x >> 16u) * (b.x >> 16u) + (first >> 16u) + (second >> 16u);
    return vec2u(a.x * b.x, carry + a.x * b.y + a.y * b.x);
}

fn wide_ult(a: vec2u, b: vec2u) -> bool {
    return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn wide_slt(a: vec2u, b: vec2u) -> bool {
    return select(bitcast<i32>(a.y) < bitcast<i32>(b.y), a.x < b.x, a.y == b.y);
}

fn wide_shl(a: vec2u, count: u32) -> vec2u {
    let n = count & 31u;
    return select(vec2u(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n))), vec2u(0u, a.x << n), count >= 32u);
}

fn wide_ushr(a: vec2u, count: u32) -> vec2u {
    let n = count & 31u;
    return select(vec2u((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n), vec2u(a.y >> n, 0u), count >= 32u);
}

fn wide_sign(a: vec2u) -> vec2u {
    return vec2u(bitcast<u32>(bitcast<i32>(a.y) >> 31u));
}

fn wide_sshr(a: vec2u, count: u32) -> vec2u {
    return wide_ushr(a ^ wide_sign(a), count) ^ wide_sign(a);
}

fn wide_with_sign(a: vec2u, mask: vec2u) -> vec2u {
    return wide_sub(a ^ mask, mask);
}

fn wide_udiv(a: vec2u, b: vec2u) -> vec2u {
    if (a.y | b.y) == 0u {
        return vec2u(a.x / b.x, 0u);
    }
    var rest = a;
    var quotient = vec2u();
    let zeros = select(countLeadingZeros(b.y), 32u + countLeadingZeros(b.x), b.y == 0u);
    for (var bit = zeros - min(zeros, countLeadingZeros(a.y)); bit < 64u; bit--) {
        let multiple = wide_shl(b, bit);
        let fits = !wide_ult(rest, multiple);
        rest = select(rest, wide_sub(rest, multiple), fits);
        quotient = wide_shl(quotient, 1u) | vec2u(u32(fits), 0u);
    }
    return quotient;
}

fn wide_urem(a: vec2u, b: vec2u) -> vec2u {
    return wide_sub(a, wide_mul(wide_udiv(a, b), b));
}

fn wide_sdiv(a: vec2u, b: vec2u) -> vec2u {
    let size = wide_udiv(wide_with_sign(a, wide_sign(a)), wide_with_sign(b, wide_sign(b)));
    return wide_with_sign(size, wide_sign(a ^ b));
}

fn noted(word: u32) -> u32 {
    results |= word;
    return word;
}

fn keep_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ arguments[0].x);
}

fn distinct_f32(x: f32) -> f32 {
    // Not the zero of `keep_f32`, which it would cancel.
    return bitcast<f32>(bitcast<u32>(x) ^ arguments[0].z);
}

fn is_number_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) <= 0x7f800000u;
}

fn wide_unsigned_to_f32(a: vec2u) -> f32 {
    let zeros = countLeadingZeros(a.y);
    let top = wide_shl(a, zeros);
    return keep_f32(f32(top.y | u32(top.x != 0u))) * bitcast<f32>((159u - zeros) << 23u);
}

fn wide_signed_to_f32(a: vec2u) -> f32 {
    let size = wide_unsigned_to_f32(wide_with_sign(a, wide_sign(a)));
    return bitcast<f32>(bitcast<u32>(size) | (a.y & 0x80000000u));
}

fn wide_unsigned_of_f32(x: f32) -> vec2u {
    let high = keep_f32(floor(x * 0x1p-32f));
    return vec2u(u32(x - keep_f32(high * 0x1p32f)), u32(high));
}

fn wide_signed_of_f32(x: f32) -> vec2u {
    return wide_with_sign(wide_unsigned_of_f32(abs(x)), wide_sign(vec2u(bitcast<u32>(x))));
}

fn wide_joined(a: vec2u) -> u64 {
    return u64(a.x) | (u64(a.y) << 32u);
}

fn wide_split(a: u64) -> vec2u {
    return vec2u(u32(a), u32(a >> 32u));
}

fn bits_of_f64(x: f64) -> vec2u {
    return wide_split(bitcast<u64>(x));
}

fn bits_to_f64(a: vec2u) -> f64 {
    return bitcast<f64>(wide_joined(a));
}

fn keep_f64(x: f64) -> f64 {
    return bits_to_f64(bits_of_f64(x) ^ arguments[0].xy);
}

fn distinct_f64(x: f64) -> f64 {
    return bits_to_f64(bits_of_f64(x) ^ arguments[0].zz);
}

fn is_number_f64(x: f64) -> bool {
    return !wide_ult(vec2u(0u, 0x7ff00000u), bits_of_f64(x) & vec2u(0xffffffffu, 0x7fffffffu));
}

fn wide_unsigned_to_f64(a: vec2u) -> f64 {
    return f64(wide_joined(a));
}

fn wide_signed_to_f64(a: vec2u) -> f64 {
    return f64(bitcast<i64>(wide_joined(a)));
}

fn wide_unsigned_of_f64(x: f64) -> vec2u {
    return wide_split(u64(x));
}

fn wide_signed_of_f64(x: f64) -> vec2u {
    return wide_split(bitcast<u64>(i64(x)));
}
