// GNU's range designators.
#include "check.h"
typedef struct { int a, b; } Two;
constant char classes[] = {[0 ... 127] = 1, ['a' ... 'z'] = 2, 3, ['q'] = as_char((uchar)4)};
constant int grid[3][4] = {[0 ... 1][1 ... 2] = 7, 8, 9};
constant Two twos[4] = {[0 ... 3] = {1, 2}, [1 ... 2] = {3}, [2 ... 3].b = 4};
constant char words[3][4] = {[0 ... 2] = "ab"};
Two next(int *n) { return (Two){++*n, 5}; }
kernel void k(global int *out) {
    int one = out[1], n = 0;
    CHECK(sizeof classes == 128 && classes[0] == 1 && classes['z'] == 2 && classes['z' + one] == 3 && classes['q'] == 4);
    CHECK(grid[0][0] == 0 && grid[0][2] == 7 && grid[0][3] == 0 && grid[one][1] == 7 && grid[1][3] == 8 && grid[2][0] == 9);
    CHECK(twos[0].b == 2 && twos[1].a == 3 && twos[1].b == 0 && twos[2].b == 4 && twos[3].a == 1 && twos[3].b == 4);
    CHECK(words[2][one] == 'b' && words[1][2] == 0);
    int counted[6] = {[1 ... 4] = ++n, 9};
    CHECK(n == 1 && counted[0] == 0 && counted[one] == 1 && counted[4] == 1 && counted[5] == 9);
    Two called[2][2] = {[0 ... 1][0 ... 1] = next(&n)};
    CHECK(n == 2 && called[0][one].a == 2 && called[one][0].a == 2 && called[1][1].b == 5);
    float2 lanes[] = {[2 ... 2] = (float2)(1, 2), [0 ... 1] = one};
    CHECK(sizeof lanes == 24 && lanes[one].y == 1 && lanes[2].y == 2);
    constant int inside[40] = {[0 ... 39] = as_int(1u)};
    int table[400] = {[0 ... 399] = -1, [7] = 0};
    CHECK(inside[39 * one] == 1 && table[399 * one] == -1 && table[7 * one] == 0);
}
