// Scopes, layout, initializers and copies.
#include "check.h"
typedef struct Node { struct Node *next; int value; } Node;
typedef struct { int x, y; } Point;
typedef struct { Point corners[2]; char name[6]; union { int whole; uchar bytes[4]; }; struct { short a, b; }; } Shape;
typedef struct { char c; int i __attribute__((aligned(16))); } Spaced;
typedef struct { char c; long l; } __attribute__((packed, aligned(2))) Tight;
#pragma pack(push, 2)
typedef struct { char c; int i; float2 v; } Packed;
#pragma pack(pop)
typedef struct { char c; float3 v; int rest[]; } Open;
typedef float Loose __attribute__((aligned(1)));
enum Colour { RED, GREEN = 5, BLUE, };
enum { LOW = -1, BIG = 1 << 30 };

extern constant int later[];
constant int count = 3, *constant second = &later[1];
constant int later[] = {10, 20, [count + 1] = 50};
constant float4 axes[2] = {(float4)(1, 0, 0, 0) * 2.0f, {0, 1, 0, 0}};
constant Shape square = {{{1, 2}, 3, 4}, "sq", .bytes = {1, 1}, 7};
constant char *constant words[] = {"zero", "one" "two", 0};

static inline Point flip(Point p) { int x = p.x; p.x = p.y; p.y = x; return p; }
Shape shape(void) { return square; }
int late(int);

kernel void k(global int *out) {
    int one = out[1];
    CHECK(sizeof(Shape) == 32 && sizeof(Spaced) == 32 && sizeof(Tight) == 10 && sizeof(Packed) == 14 && sizeof(Open) == 32);
    CHECK(__alignof__(Tight) == 2 && (size_t)&((Spaced *)0)->i == 16 && __builtin_offsetof(Shape, corners[1].y) == 12);
    CHECK(BLUE == 6 && sizeof(enum Colour) == 4 && LOW < 0 && late(one) == 2);
    CHECK(sizeof later == 20 && *second == 20 && later[one + 1] == 0 && later[4] == 50 && axes[0].x + axes[one].y == 3);
    CHECK(square.corners[one].x == 3 && square.name[1] == 'q' && !square.name[5] && square.whole == 257 && square.a == 7);
    CHECK(words[one][3] == 't' && !words[2] && shape().corners[one].y == 4);

    Point p = {one, 2}, q = flip(p), list[] = {p, [2].y = 9, 5, 6, [0].y = 8};
    CHECK(p.x == 1 && q.x == 2 && sizeof list == 32 && list[0].x == 1 && !list[1].x && list[2].y == 9 && list[3].y == 6);
    p = (Point){p.y, p.x};
    p = flip(p);
    CHECK(p.x == 1 && (one ? q : p).x == 2 && (q = p).y == 2 && q.x == 1 && (&(Point){.y = 4})->y == 4);
    Shape s = {.corners = {{1, 2}, {3, 4}}, .corners[1] = {5}, .b = one, .name = "abcdef"};
    CHECK(s.corners[0].y == 2 && s.corners[1].x == 5 && !s.corners[1].y && s.b == 1 && !s.a && s.name[5] == 'f');
    char names[][3] = {"ab", "c"}, text[] = {"hi"};
    CHECK(sizeof names == 6 && names[one][0] == 'c' && !names[one][2] && sizeof text == 3);

    Node last = {0, 2}, first = {&last, one};
    CHECK(first.next->value == 2 && !first.next->next);
    Packed packed[2] = {{1, 2, (float2)(3, 4)}};
    packed[one] = packed[0];
    packed[one].v.y += 1;
    Tight tight = {1, -2L * one};
    CHECK(packed[1].v.y == 5 && packed[1].i == 2 && tight.l == -2);

    Loose *loose = (Loose *)&packed[0].i;
    *&loose[0] = 1.0f;
    CHECK(packed[0].i == 0x3f800000);

    const int length = 4;
    int sized[length * 2], braced = {3};
    const short table[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, [30] = 5};
    CHECK(sizeof sized == 32 && braced == 3 && table[one * 18] == 18 && !table[one * 25]);
    for (int round = 0; round < 2; round++) {
        int fresh[3] = {round};
        CHECK(fresh[2 * one] == 0);
        fresh[2] = 1;
    }
    {
        typedef char one;
        int Point = sizeof(one);
        struct Node { char only; } inner;
        CHECK(Point == 1 && sizeof inner == 1);
    }
    CHECK(sizeof(Point) == 8 && sizeof(struct Node) == 16 && one == 1);
}
int late(int x) { return x + 1; }
