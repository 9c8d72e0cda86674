// The order of constructors, copies and destructors. Each event appends a digit to a number.
#include "check.cuh"

struct Traced {
    long long *log;
    int id;
    __device__ Traced(long long &log, int id) : log(&log), id(id) { note(id); }
    __device__ Traced(const Traced &other) : log(other.log), id(other.id) { note(7); }
    __device__ Traced(Traced &&other) : log(other.log), id(other.id) { note(8); }
    __device__ Traced &operator=(const Traced &other) { id = other.id; note(9); return *this; }
    __device__ ~Traced() { note(id); }
    __device__ void note(int digit) const { *log = *log * 10 + digit; }
    __device__ explicit operator bool() const { return id != 3; }
};
struct Pair { Traced first, second; };
struct Derived : Traced {
    Traced member;
    __device__ Derived(long long &log) : Traced(log, 1), member(log, 2) { note(3); }
    __device__ ~Derived() { note(4); if (id) return; note(5); }
};
struct Numbered { static __device__ int next() { static int count; return ++count; } int id = next(); };

__device__ Traced make(long long &log, int id) { return Traced(log, id); }
__device__ Traced pass(Traced traced) { return traced; }
__device__ Traced named(long long &log) { Traced result(log, 1); if (log) return result; result.note(2); return result; }
struct Holder { const Traced &held; };
__device__ int id_of(const Traced &traced) { return traced.id; }
__device__ long long leave_early(long long &log, int at) {
    Traced outer(log, 1);
    for (int n = 0; n < 3; n++) {
        Traced inner(log, 2);
        if (n == 0) continue;
        switch (at) {
        case 1: { Traced innermost(log, 3); break; }
        default: return log;
        }
        break;
    }
    return 0;
}

#define LOGS(expected, ...) { long long log = 0; { __VA_ARGS__; } CHECK(log == expected); }

extern "C" __global__ void k(int *out) {
    int one = out[1];
    LOGS(1221, Traced a(log, 1), b(log, 2))
    LOGS(151, Traced a = make(log, 1); a.note(5))
    LOGS(115, id_of(make(log, 1)); log = log * 10 + 5)
    LOGS(151, const Traced &a = make(log, 1); a.note(5))
    LOGS(17151, Traced a(log, 1); [](Traced) {}(a); a.note(5))
    LOGS(18151, Traced a = pass(make(log, 1)); a.note(5))
    LOGS(12922, Traced a(log, 1); a = Traced(log, 2))
    LOGS(1221, Pair pair{{log, 1}, {log, 2}})
    LOGS(1277992121, Pair pair{{log, 1}, {log, 2}}; Pair copy = pair; copy = pair)
    LOGS(123421, Derived derived(log))
    LOGS(123321, Traced all[] = {{log, 1}, {log, 2}, {log, 3}})
    LOGS(11, one ? id_of(make(log, 1)) : id_of(make(log, 2)))
    LOGS(0, one || id_of(make(log, 2)))
    LOGS(22, Traced a = one - 1 ? make(log, 1) : make(log, 2))
    LOGS(12223321, leave_early(log, one))
    LOGS(122221, CHECK(leave_early(log, one + 1) == 1222))
    LOGS(353, if (Traced a{log, 3}) a.note(4); else a.note(5))
    LOGS(15125233, int n = one; while (Traced a{log, n++}) a.note(5))
    LOGS(1122, int n = one; again: { Traced a(log, n); if (++n < 3) goto again; })
    LOGS(17511, Traced a(log, 1); auto noting = [a] { a.note(5); }; noting())
    LOGS(11, Traced a(log, 1); [=] { return sizeof a + sizeof(a.id) + sizeof(decltype(a)); }())
    Traced *pointer = nullptr, *&alias = pointer;
    [=] { HAS_TYPE(pointer, Traced *); HAS_TYPE(alias, Traced *&); return pointer == alias; }();
    LOGS(151, Traced a = named(log); a.note(5))
    LOGS(151, Holder holder{make(log, 1)}; holder.held.note(5))
    Numbered numbered[2][2];
    CHECK(numbered[0][0].id == 1 && numbered[1][1].id == 4);
}
