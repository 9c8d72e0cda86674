#version 450
// GLSL's functions, on operands that no compiler can fold. `line` gets that of a failed check.
#define CHECK(test) if (!(test)) line = __LINE__
#define NEAR(a, b) CHECK(distance(a, b) < 1e-3)
layout(local_size_x = 1) in;
layout(binding = 0) buffer Outcome { int line; };
layout(push_constant) uniform Pushed { uint one; };

void main() {
    float f = float(one);
    int i = int(one);
    mat2 m = mat2(1, 2, 3, 4) * f;
    CHECK(m * vec2(5, 6) == vec2(23, 34) && vec2(5, 6) * m == vec2(17, 39));
    CHECK(m * mat3x2(1, 0, 0, 1, 1, 1) == mat3x2(1, 2, 3, 4, 4, 6));
    CHECK(transpose(m) == mat2(1, 3, 2, 4));
    CHECK(outerProduct(vec2(f, 2), vec3(3, 4, 5)) == mat3x2(3, 6, 4, 8, 5, 10));
    mat4 big = mat4(2, 0, 1, 0, 1, 3, 0, 0, 0, 1, 4, 2, 5, 0, 0, 1) * f;
    NEAR(determinant(big), 55.0);
    NEAR(inverse(big) * (big * vec4(1, 2, 3, 4)), vec4(1, 2, 3, 4));
    NEAR(mod(-7 * f, 3), 2.0);
    NEAR(mod(7 * f, -3), -2.0);
    CHECK(fract(-1.25 * f) == 0.75 && mix(2.0, 6.0, 0.25 * f) == 3);
    CHECK(sign(-3 * i) + i == 0 && sign(3 * i) == i && sign(i - 1) == 0);
    CHECK(roundEven(2.5 * f) == 2 && step(f, 2) == 1 && smoothstep(0, 2, f) == 0.5);
    float whole;
    int exponent;
    CHECK(modf(-2.5 * f, whole) == -0.5 && whole == -2);
    CHECK(frexp(12 * f, exponent) == 0.75 && exponent == 4 && ldexp(f, 3) == 8);
    NEAR(reflect(vec2(f, -1), vec2(0, 1)), vec2(1, 1));
    NEAR(refract(vec2(0.6 * f, -0.8), vec2(0, 1), 0.5), vec2(0.3, -sqrt(0.91)));
    CHECK(refract(vec2(0.8 * f, -0.6), vec2(0, 1), 2) == vec2(0));
    CHECK(faceforward(vec2(f, 2), vec2(1, 0), vec2(f, 0)) == vec2(-1, -2));
    NEAR(atan(f, -1), 0.75 * acos(-f));
    CHECK(findLSB(40 * one) == 3 && findLSB(one - 1) == -1 && findMSB(40 * one) == 5);
    CHECK(findMSB(-i) == -1 && findMSB(-9 * i) == 3 && bitCount(-i) == 32);
    CHECK(bitfieldExtract(0xf0 * i, 4, 4) == -1 && bitfieldExtract(0xf0 * one, 4, 4) == 15);
    CHECK(bitfieldInsert(0xffff * one, 2, 4, 8) == 0xf02f && bitfieldReverse(one) == 1u << 31);
    uint high, low;
    CHECK(uaddCarry(~0u, 2 * one, high) == 1 && high == 1);
    CHECK(usubBorrow(one, 2, high) == ~0u && high == 1);
    umulExtended(~0u, 3 * one, high, low);
    CHECK(high == 2 && low == ~2u);
    CHECK(packUnorm4x8(vec4(0, f, 0.2, 7)) == 0xff33ff00u);
    CHECK(packSnorm2x16(vec2(-f, 2)) == 0x7fff8001u && packHalf2x16(vec2(f, -2)) == 0xc0003c00u);
    NEAR(unpackSnorm4x8(0x7f008180 * one), vec4(-1, -1, 0, 1));
    CHECK(unpackHalf2x16(0xc0003c00u * one) == vec2(1, -2));
    CHECK(any(lessThan(ivec2(i, 5), ivec2(2))) && !all(lessThan(ivec2(i, 5), ivec2(2))));
    vec4 v = vec4(1, 2, 3, 4);
    v[one] = v[one + 2];
    CHECK(v == vec4(1, 4, 3, 4));
}
