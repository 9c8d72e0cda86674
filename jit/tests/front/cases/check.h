#define CHECK(...) do { if (!(__VA_ARGS__)) atomic_cmpxchg(out, 0, __LINE__); } while (0)
// For vectors.
#define SAME(a, b) CHECK(all((a) == (b)))
