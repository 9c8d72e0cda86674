// Literals, lanes and operators of vectors, and the functions that move and compare them.
// words: 32
// needs: double
#include "check.h"
kernel void k(global int *out) {
    int one = out[1];
    int4 v = (int4)(one, 2, 3, 4);
    int8 wide = (int8)(v.wz, 0, v.s012, (int2)(9));
    SAME(wide, ((int8)(4, 3, 0, 1, 2, 3, 9, 9)));
    SAME(wide.hi.even, ((int2)(2, 9)));
    wide.odd.lo = v.xy * 10;
    wide.s70 += (int2)(1, 2);
    wide[one + 1]++;
    SAME(wide, ((int8)(6, 10, 1, 20, 2, 3, 9, 10)));
    CHECK(v[one] == 2 && (v + v)[3] == 8 && v.wzyx[one] == 3 && (int4)(5, 6, 7, 8).z == 7 && vec_step(v.xyz) == 4);

    SAME(v > 2, ((int4)(0, 0, -1, -1)));
    SAME(!(v - 2) || v == 4, ((int4)(0, -1, 0, -1)));
    SAME(v & 1 ? v : -v, -v);
    SAME(v < 3 ? 1.5f : 2.5f, ((float4)(1.5f, 1.5f, 2.5f, 2.5f)));
    SAME(one ? v : 0, v);
    SAME((char2)(100 * one) + (char2)(100, 0), ((char2)(-56, 100)));
    SAME((uchar2)(one) << (uchar2)(9, 7), ((uchar2)(2, 128)));
    CHECK(sizeof((double2)(one) < 2.0) == 16 && any(v == 3) && !all(v == 3) && ((int2)(bool)one).y == -1);
    float3 f = one, g = {1, 2, 3};
    f.zx = g.xz / 2;
    SAME(f, ((float3)(1.5f, 1, 0.5f)));

    CHECK(as_int((uchar4)(one, 2, 3, 4)) == 0x04030201 && as_float(0x3f800000 * one) == 1);
    SAME(as_short4((long)one << 32 | 7), ((short4)(7, 0, 1, 0)));
    SAME(as_int3(v), v.xyz);
    SAME(convert_uchar4_sat(v * 100 - 150), ((uchar4)(0, 50, 150, 250)));
    SAME(vload3(2, out), ((int3)(6, 7, 8)));
    vstore3(v.zyx, 3, out + 1);
    SAME(vload4(0, out + 10), ((int4)(3, 2, 1, 13)));
    vstore_half2_rtp((float2)(1.0001f, -2) * one, 1, (global half *)(out + 16));
    vstorea_half3(g, 1, (global half *)(out + 20));
    CHECK(out[17] == 0xc0003c01 && vload_half(2, (global half *)(out + 16)) == 1 + 0x1p-10f && out[22] == 0x40003c00);
    SAME(vloada_half3(1, (global half *)(out + 20)), g);
    SAME(shuffle(v, (uint2)(7, one)), ((int2)(4, 2)));
    SAME(shuffle2(v, -v, convert_uint4(v * 3)), ((int4)(4, -3, 2, -1)));
    SAME(select(v, -v, (uint4)(1, 0x80000000, 0, -1)), ((int4)(1, -2, 3, -4)));
    SAME(clamp(v, 2, 3), ((int4)(2, 2, 3, 3)));
    SAME(mad24(v, v, (int4)(-1)), ((int4)(0, 3, 8, 15)));

    float4 odd = (float4)(NAN, INFINITY, -0.0f, 1) * one, parts;
    SAME(isnan(odd) + 2 * isinf(odd) + 4 * signbit(odd.zzww), ((int4)(-5, -6, 0, 0)));
    SAME(isfinite(odd) + isnormal(odd) + isordered(odd, odd), ((int4)(0, -1, -2, -3)));
    CHECK(isnan(odd.x) == 1 && isless(odd.w, odd.y) == 1 && !islessgreater(odd.x, odd.w) && isnan(nan((uint)one)));
    SAME(as_int4(sign(odd)), as_int4((float4)(0, 1, -0.0f, 1)));
    SAME(fract(convert_float4(v) * 0.75f, &parts), ((float4)(0.75f, 0.5f, 0.25f, 0)));
    SAME(parts, ((float4)(0, 1, 2, 3)));
    SAME(cross(g, f), ((float3)(-2, 4, -2)));
    CHECK(dot(g, f) == 5 && length(g.xz * 0 + (float2)(3, 4)) == 5 && distance(g.z, 1.0f) == 2);
    CHECK(fabs(length((float2)(3e30f, 4e30f) * one) / 5e30f - 1) < 1e-6f && fabs(normalize(g * 1e-30f).z - 0.8017837f) < 1e-6f);
    SAME(normalize(odd.yw), ((float2)(1, 0)));
    SAME(normalize(g * 0), 0.0f);
    SAME(mix(g, g * 3, 0.5f) + step(2.0f, g) + smoothstep(1.0f, 3.0f, g), ((float3)(2, 5.5f, 8)));
    CHECK(maxmag(-3.0f * one, 2.0f) == -3 && minmag(-3.0f * one, 2.0f) == 2 && fmin(odd.x, 2) == 2);
    CHECK(nextafter(odd.w, 0) == 1 - 0x1p-24f && as_int(nextafter(odd.z, 1)) == 1 && nextafter(-odd.y, 0) == -FLT_MAX);
    CHECK(fabs(degrees(radians(90.0f * one)) - 90) < 1e-4f && fabs(native_sin(odd.w) - half_cos(M_PI_2_F - 1)) < 1e-3f);
}
