// Conversions, the order of effects, and pointer arithmetic.
#include "check.h"
int next(int *counter) { return ++*counter; }
int4 twice(int4 v) { return v * 2; }
bool is_odd(int x) { return x & 1; }
kernel void k(global int *out) {
    int one = out[1], two = out[2], n = 0;
    uchar byte = 255;
    CHECK(byte + one == 256 && ++byte == 0 && byte-- == 0 && byte == 255 && ~byte == -256);
    char small = 100;
    small += small;
    CHECK(small == -56 && (small >>= one) == -28 && (uint)small == 0xffffffe4);
    CHECK((-one < (uint)one) == 0 && (-one < (long)one) == 1 && -one / 2u == 0x7fffffff && (ulong)-one >> 63 == 1);
    CHECK(sizeof(2147483648) == 8 && sizeof(0x80000000) == 4 && sizeof('a') == 4 && sizeof(one ? byte : small) == 4);
    CHECK('\377' == -1 && '\x41' == 'A' && 017 == 15 && 0x1.8p1f == 3 && 1e-1f == .1f);
    int pipe = sizeof(true);
    CHECK(pipe == 1 && ((int2)true).x == -1 && true + true == 2);
    bool flag = 256 * one;
    CHECK(flag == 1 && (flag += 2) == 1 && (bool)(0.5f * one) && !(bool)(-0.0f * one) && is_odd(3) + is_odd(5) == 2);
    int whole = 7;
    whole *= 0.5f;
    CHECK(whole == 3 && (int)(-2.9f * one) == -2 && (float)(16777217 * one) == 16777216);
    float nan = NAN * one;
    CHECK(nan != nan && !(nan >= nan) && !(nan < 0) && nan && signbit(-(0.0f * one)));

    CHECK(!(n && next(&n)) && n == 0 && (one || next(&n)) && n == 0 && (n || next(&n)) && n == 1);
    CHECK((one ? next(&n) : next(&n) + 10) == 2 && n == 2 && (next(&n), next(&n)) == 4 && sizeof(next(&n)) && n == 4);
    CHECK((n == 1 ? out[1] : n == 4 ? out[2] : out[3]) == 2);
    one ? (void)next(&n) : (void)0;
    int a[4] = {0}, *p = a;
    a[next(&n) - 5] += 3;
    *p++ = a[1] + 1;
    CHECK(n == 6 && a[0] == 4 && *p == 3 && 1[a] == 3 && p[-one] == 4 && &a[3] - p == 2 && p > a && !(p <= a));
    a[2] = a[3] = byte = 300 * one;
    CHECK(a[2] == 44 && *(two + a) == 44 && *(&a[3] - (uint)two) == 3);

    int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, (*row)[3] = grid + one;
    CHECK((*row)[two] == 6 && row[-1][1] == 2 && row - grid == 1 && sizeof *row == 12 && **grid == 1);
    global int *nothing = 0, *either = one > 1 ? NULL : out;
    CHECK(!nothing && nothing == NULL && either && *(global int *)((size_t)either + 12) == 3);
    CHECK(*(global char *)((global void *)out + 8) == 2 && twice(one).w == 2 && (max)(one, two) == 2);
}
