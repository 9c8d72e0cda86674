// Bit-fields, in the layout of the host's compilers.
#include "check.cuh"

enum class Mode : unsigned char { off, on, automatic };
struct Flags {
    unsigned low : 3;
    int negative : 5;
    bool flag : 1;
    Mode mode : 2;
    unsigned : 0;
    unsigned next : 31, straddling : 2;
    char plain;
    unsigned long long wide : 40;
};
struct Built {
    short a : 4, b : 4;
    __device__ Built(int n) : a(n), b(n + 1) {}
};
union Word { Flags flags; unsigned words[4]; };
__device__ const Flags preset = {5, -2, true};

__device__ int by_reference(const unsigned &value) { return value; }

extern "C" __global__ void k(int *out) {
    unsigned one = out[1];
    Word word = {{one + 8, -1, true, Mode::automatic, 3, 2, 'p', 1ull << 39}};
    Flags &flags = word.flags;
    CHECK(sizeof(Flags) == 16 && sizeof(Built) == 2);
    CHECK(word.words[0] == 0x5f9 && word.words[1] == 3 && word.words[2] == 0x7002 && word.words[3] == 1 << 23);
    CHECK(flags.low == 1 && flags.negative == -1 && flags.flag && flags.mode == Mode::automatic);
    CHECK(flags.low - 2 < 0 && flags.wide >> 39 == 1 && by_reference(flags.next) == 3);
    CHECK((flags.low = 15) == 7 && flags.low++ == 7 && flags.low == 0 && (flags.negative -= 16) == 15);
    flags.flag = 2 * one;
    flags.straddling |= one;
    CHECK(flags.flag == 1 && flags.straddling == 3 && flags.plain == 'p' && flags.mode == Mode::automatic);
    Built built(one + 6);
    CHECK(built.a == 7 && built.b == -8 && preset.low == 5 && preset.negative == -2 && preset.next == 0);
}
