// The preprocessor of GCC and clang, beyond C99's.
// options: -DLETTER='a' -D SPACE=' ' -DQUOTE='\'' -DSUM='1 + 2' -DTEXT=\"a b\" -cl-nv-maxrregcount=64 -Wno-unused
#include "check.h"
#ident "a version"
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || !__LITTLE_ENDIAN__
#error
#endif
#if __SIZEOF_LONG__ * __CHAR_BIT__ != __LONG_WIDTH__ || __SIZE_MAX__ != ULONG_MAX || __INT16_MAX__ != 32767
#error
#endif
#if __has_c_attribute(clang::fallthrough) || !__has_warning("-Wformat") || !(0, 1)
#error
#endif

#define NOTHING
#define STRING(...) #__VA_ARGS__
#define EXPANDED(...) STRING(__VA_ARGS__)
#define ADD(first, ...) (first __VA_OPT__(+ (__VA_ARGS__)))
#define JOIN(first, ...) first ## __VA_OPT__(__VA_ARGS__ ## 0) ## 1
#define NAME(...) #__VA_OPT__(ab)

#define LEVEL 1
#pragma push_macro("LEVEL")
#pragma push_macro("FRESH")
#undef LEVEL
#define LEVEL 2
#define FRESH
enum { INNER = LEVEL };
_Pragma("pop_macro(\"LEVEL\")")
#pragma pop_macro("FRESH")
#ifdef FRESH
#error
#endif

#define PACKING 2
#pragma pack(push, outer, PACKING)
typedef struct { char c; int i; } Packed;
#pragma pack(push, 1)
#pragma pack(pop, outer)
typedef struct { char c; int i; } Plain;

kernel void k(global int *out) {
    CHECK(LETTER == 97 && SPACE == 32 && QUOTE == 39 && SUM == 3 && sizeof(TEXT) == 4);
    CHECK(sizeof(__UINT64_TYPE__) == 8 && (__INT8_TYPE__)255 == -1 && __FLT_MAX__ == FLT_MAX && __FLT_MANT_DIG__ == 24);
    CHECK(ADD(1) == 1 && ADD(1, ) == 1 && ADD(1, NOTHING) == 1 && ADD(1, 2) == 3 && ADD(1, ADD(2, 3)) == 6);
    CHECK(JOIN(5) == 51 && JOIN(5, 7) == 5701 && sizeof(NAME()) == 1 && sizeof(NAME(x)) == 3);
    CHECK(sizeof(EXPANDED(ADD(1, 2))) == sizeof("(1 + (2))"));
    CHECK(INNER == 2 && LEVEL == 1 && sizeof(Packed) == 6 && sizeof(Plain) == 8 && __INCLUDE_LEVEL__ == 0);
}
