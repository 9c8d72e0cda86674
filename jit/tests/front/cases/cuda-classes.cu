// Constructors, operators, inheritance and layout.
// needs: double
#include "check.cuh"

struct Point {
    int x = 1, y = x + 1;
    __device__ int sum() const { return x + y; }
    __device__ Point &scale(int by) { x *= by; y *= by; return *this; }
};

class Fraction {
    int top, bottom;
public:
    __device__ Fraction(int top = 0, int bottom = 1) : top(top), bottom(bottom) {}
    __device__ explicit Fraction(const Point &p) : Fraction(p.x, p.y) {}
    __device__ explicit operator bool() const { return top != 0; }
    __device__ explicit operator float() const { return float(top) / bottom; }
    __device__ Fraction operator-() const { return {-top, bottom}; }
    __device__ Fraction &operator++() { top += bottom; return *this; }
    __device__ Fraction operator++(int) { Fraction old = *this; ++*this; return old; }
    __device__ friend Fraction operator+(Fraction a, Fraction b) {
        return Fraction(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom);
    }
    __device__ friend bool operator==(const Fraction &a, const Fraction &b);
    __device__ int numerator() const;
    static const int limit;
    __device__ static Fraction half() { return Fraction(1, 2); }
};
__device__ bool operator==(const Fraction &a, const Fraction &b) { return a.top * b.bottom == b.top * a.bottom; }
__device__ int Fraction::numerator() const { return top; }
const int Fraction::limit = 99;

struct Empty { __device__ int seven() const { return 7; } };
struct Left { int l; __device__ Left(int l) : l(l) {} __device__ int get() const { return l; } };
struct Right { double r; char tag; __device__ Right() : r(0.5), tag('r') {} __device__ int get(int) { return tag; } };
struct Both : Empty, Left, Right {
    char own;
    __device__ Both(int l) : Left(l), own('o') {}
    using Left::get;
    using Right::get;
};
struct Inheriting : Left { using Left::Left; int more = 5; };
struct OnEmpty : Empty { Empty again; };
struct Plain { int a; char b; };
struct OnPlain : Plain { char c; };

struct Meters { float value; __device__ operator float() const { return value; } };
struct Handle { Point *target; __device__ Point *operator->() const { return target; } };
struct Grid { int cells[6]; __device__ int &operator()(int row, int column) { return cells[row * 3 + column]; } };
struct SelfAware { int at[2]; int *first; __device__ SelfAware(int n) : at{n, n + 1}, first(at) {} };
__device__ SelfAware make_self_aware(int n) { return n; }
struct Counted { mutable int uses = 0; int &target; __device__ int use() const { return ++uses + target; } };
struct Variant { int kind; union { float f; unsigned bits; struct { short low, high; }; }; };
struct __align__(16) Wide { char c; };
typedef struct { int a, b; } __attribute__((aligned(32))) Wider;
#pragma pack(push, 1)
struct Packed { char c; int i; };
#pragma pack(pop)

struct Sum {
    int total = 0;
    __device__ Sum(int count, int each) : total(count * each) {}
    __device__ Sum(std::initializer_list<int> all) { for (int n : all) total += n; }
};
template <class T> __device__ T second(std::initializer_list<T> all) { return all.begin()[1]; }

__device__ int from_base(const Left &left) { return left.l; }

extern "C" __global__ void k(int *out) {
    int one = out[1];
    Point p, q{5}, r = {one, 7}, many[3] = {{2, 3}};
    CHECK(p.sum() == 3 && q.y == 6 && r.scale(2).scale(3).sum() == 48 && many[0].y == 3 && many[2].y == 2);
    Point named{.y = 4};
    CHECK(named.x == 1 && named.y == 4);

    Fraction f(one, 2), g = 3, zero;
    CHECK(f + g == Fraction(7, 2) && f + 1 == Fraction(3, 2) && 1 + f == Fraction(3, 2) && -f + f == zero);
    CHECK(f && !zero && float(f) == 0.5f && static_cast<float>(Fraction(p)) == 0.5f);
    CHECK((f++).numerator() == 1 && (++f).numerator() == 5 && Fraction::limit == 99 && f.half() == Fraction(2, 4));
    CHECK((one ? f : Fraction(9)).numerator() == 5 && (one - 1 ? f : 9).numerator() == 9);

    Both both(one + 3);
    Right *right = &both;
    CHECK(both.get() == 4 && both.get(0) == 'r' && both.seven() == 7 && from_base(both) == 4 && both.Left::get() == 4);
    CHECK(right->r == 0.5 && static_cast<Both *>(right) == &both && (char *)right - (char *)&both == 8);
    Both *nothing = one ? nullptr : &both;
    CHECK(static_cast<Right *>(nothing) == nullptr);
    // A derived class's member lies in the padding of its base, and outlives a copy into the base.
    *right = Right();
    CHECK(both.own == 'o' && sizeof(Both) == 24);
    CHECK(sizeof(Empty) == 1 && sizeof(OnEmpty) == 2 && sizeof(OnPlain) == 12);
    Inheriting inheriting(one);
    CHECK(inheriting.l == 1 && inheriting.more == 5);
    OnPlain on_plain{{one, 2}, 3};
    Plain sliced = on_plain;
    CHECK(sliced.b == 2 && on_plain.c == 3);

    Meters length{2.5f * one};
    CHECK(length * 2 == 5 && length + length == 5 && int(length) == 2 && length > 2);
    Handle handle{&p};
    handle->x = 10;
    Grid grid = {};
    grid(1, one) += p.x;
    CHECK(grid.cells[4] == 10 && grid.cells[5] == 0);
    SelfAware self = SelfAware(one), selves[2] = {3, 5};
    CHECK(self.first == self.at && selves[1].first[1] == 6 && make_self_aware(8).at[1] == 9);
    const Counted counted{0, one};
    CHECK(counted.use() == 2 && counted.use() == 3);

    Variant variant{0, {1.0f * one}};
    CHECK(variant.bits == 0x3f800000 && variant.high == 0x3f80 && offsetof(Variant, high) == 6);
    union { int word; char bytes[4]; };
    word = 0x0201 * one;
    CHECK(bytes[1] == 2);
    CHECK(sizeof(Wide) == 16 && alignof(Wider) == 32 && sizeof(Packed) == 5);
    auto [x, y] = r;
    auto &[own_x, own_y] = r;
    own_x = 0;
    CHECK(x == 6 && y == 42 && r.x == 0 && own_y == 42);
    CHECK(Sum(3, 4).total == 12 && Sum{3, 4}.total == 7 && Sum{one}.total == 1 && second({one, 5, 6}) == 5);
    struct Local { int n; __device__ int twice() { return 2 * n; } };
    CHECK(Local{one}.twice() == 2);
}
